"""The `topgan` command of the wheel. It does `export` itself, and otherwise becomes the compiled program."""

import os
import signal
import sys

from . import export
from .commands import CommandError
from .installation import InstallationError, find_program

REFUSAL_STATUS = 2


def become_program(arguments: list[str]) -> None:
    program, environment = find_program()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which the program would inherit.
    # The commands that it prints begin with this name.
    name = sys.argv[0] if os.path.basename(sys.argv[0]) == "topgan" else "topgan"
    os.execve(program, [name, *arguments], environment)


def main() -> int:
    arguments = ["export", "--help"] if sys.argv[1:] == ["help", "export"] else sys.argv[1:]
    try:
        if arguments[:1] != ["export"]:
            become_program(arguments)
        return export.main(arguments[1:])
    except CommandError as error:
        return error.status  # It has printed its message.
    except (InstallationError, OSError, ValueError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return REFUSAL_STATUS


if __name__ == "__main__":
    sys.exit(main())
