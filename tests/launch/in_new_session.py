"""in_new_session.py terminal|no-terminal COMMAND... runs it as slurmstepd does, with or without --pty."""

import os
import pty
import subprocess
import sys

if sys.argv[1] == "terminal":
    sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[2:], stdin_read=lambda _: b"")))
sys.exit(subprocess.run(sys.argv[2:], start_new_session=True, check=False).returncode)
