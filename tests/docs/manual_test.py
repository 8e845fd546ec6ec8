"""The manual's commands, flags and links, against the product."""

import contextlib
import io
import re
import subprocess
import unittest
from functools import cache
from pathlib import Path

from pages import COMMANDS, PAGES, code_lines, topgan_commands
from support import ROOT, InScratchFolder

from topgan import export

FLAG = r"(?<![\w-])--[a-z][\w-]*"

# What the pages name outside code blocks, and no command of `topgan` has.
FOREIGN_FLAGS = {
    "--flag",  # A placeholder.
    *("--build", "--install", "--preset"),  # CMake's.
    *("--build-arg", "--node-rank", "--pty", "--wait"),  # Docker's, torchrun's and SLURM's.
    *("--counts", "--pictures", "--profile", "--small", "--unpack"),  # Of the benchmarks and the GPU check.
    *("--arms", "--beta1", "--steps"),  # Of the studies.
}


def topgan(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["topgan", *arguments], capture_output=True, text=True)


@cache
def help_of(command: str) -> str:
    if command == "export":
        return export.make_parser().format_help()
    return topgan(command, "--help").stdout


def parse_error(command: str, *arguments: str) -> str:
    """What the command's own parser says against these arguments, if anything. Nothing is carried out."""
    if command == "export":
        with contextlib.redirect_stderr(io.StringIO()) as errors, contextlib.suppress(SystemExit):
            export.make_parser().parse_args(arguments)
        return errors.getvalue()
    # Values are parsed in order, so an empty one at the end is reached only if all before it are valid.
    stopper = "--cache-dir=" if "--cache-dir" in help_of(command) else "--dest="
    refusal = topgan(command, *arguments, stopper).stderr
    return "" if refusal == f"Error: {stopper[:-1]} needs a value.\n" else refusal or "It was not parsed."


def prose_of(page: Path) -> str:
    return re.sub(r"^```.*?^```|^ {4}[^\n]*", "", page.read_text(), flags=re.M | re.S)


def anchors_of(page: Path) -> set[str]:
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Manual(InScratchFolder):
    def test_the_parser_is_really_asked(self) -> None:
        self.assertIn("--gpus takes", parse_error("train", "--gpus=two"))
        self.assertIn("--sedes", parse_error("generate", "--sedes=1"))
        self.assertIn("not parsed", parse_error("generate", "--help"))
        self.assertIn("no command", parse_error("trian"))
        self.assertIn("--format", parse_error("export", "--network=a", "--output=b", "--format=jax"))

    def test_every_command_parses(self) -> None:
        shown = set()
        for page in PAGES:
            for command in topgan_commands(page):
                shown.add(command[0])
                with self.subTest(page=page.name, command=command):
                    self.assertEqual(parse_error(*command), "")
        self.assertEqual(shown, COMMANDS, "each command needs an example")

    def test_every_script_and_task_exists(self) -> None:
        usage = subprocess.check_output([ROOT / "run", "--help"], text=True)
        tasks = set(re.findall(r"\./run [\w-]+", usage))
        for page in PAGES:
            with self.subTest(page=page.name):
                self.assertEqual(set(re.findall(r"\./run \w[\w-]*", page.read_text())) - tasks, set())
                for script in re.findall(r"\b\w+/[\w/]+\.py\b", " ".join(code_lines(page))):
                    self.assertTrue((ROOT / script).exists(), script)

    def test_every_flag_in_the_text_exists(self) -> None:
        helps = " ".join(map(help_of, COMMANDS))
        known = set(re.findall(FLAG, helps)) | FOREIGN_FLAGS
        for page in PAGES:
            with self.subTest(page=page.name):
                self.assertEqual(set(re.findall(FLAG, prose_of(page))) - known, set())

    def test_every_link_arrives_and_every_file_is_linked(self) -> None:
        linked = set()
        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
                target = (page.parent / path).resolve() if path else page
                linked |= {target} - {page}
                with self.subTest(page=page.name, link=f"{path}#{anchor}"):
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors_of(target))
        self.assertEqual(set(ROOT.glob("docs/*")) - linked, set())


if __name__ == "__main__":
    unittest.main()
