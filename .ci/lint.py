"""Runs the formatters' checks and the linters on the given files, or on all. Start it with ./run lint."""

import functools
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import folder_order

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
WORK = BUILD / "lint"

SOURCE_SUFFIXES = {".cpp", ".cu"}
HEADER_SUFFIXES = {".h", ".cuh"}

# The list of headers that the build precompiles. Clang can't read GCC's result, so it makes its own.
BUILD_PCH_NAME = "cmake_pch.hxx"
CLANG_PCH = WORK / "precompiled.pch"

# The compiler of Ubuntu 22.04, and so of Colab.
OLDEST_GCC = "g++-11"


def passes(command: Sequence[str | Path], folder: Path = ROOT) -> bool:
    """Runs a check, and prints its output in one piece if it fails."""
    result = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        print(result.stdout, end="", flush=True)
    return result.returncode == 0


def all_files() -> list[Path]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return [ROOT / name for name in names if (ROOT / name).is_file()]


def is_shell_script(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.readline(64).startswith((b"#!/usr/bin/env bash", b"#!/bin/"))


def build_commands() -> dict[Path, list[str]]:
    """One C++ compiler command for each source, though some are compiled several times."""
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands = ((Path(entry["file"]).resolve(), shlex.split(entry["command"])) for entry in entries)
    return {file: words for file, words in commands if Path(words[0]).name != "nvcc"}


@functools.cache
def oldest_gcc_folder() -> Path:
    return Path(subprocess.check_output([OLDEST_GCC, "-print-libgcc-file-name"], text=True)).parent


def clang_flags(command: list[str]) -> list[str]:
    """What a command of the build says about the meaning of its source, and about warnings.

    With the oldest GCC's C++ library, the linter's one parse also stands in for two more builds.
    """
    flags = ["-x", "c++", f"--gcc-install-dir={oldest_gcc_folder()}"]
    words = iter(command[1:])
    for word in words:
        if word in ("-isystem", "-include"):
            path = next(words)
            flags += ["-include-pch", str(CLANG_PCH)] if Path(path).name == BUILD_PCH_NAME else [word, path]
        elif word.startswith(("-D", "-I", "-std=", "-m", "-W")) and word != "-Werror":
            flags.append(word)
    return flags


def precompile(commands: dict[Path, list[str]]) -> bool:
    stub = next(file for file in commands if file.stem == BUILD_PCH_NAME)
    flags = [flag for flag in clang_flags(commands[stub]) if flag not in ("-include-pch", str(CLANG_PCH))]
    WORK.mkdir(exist_ok=True)
    header = stub.with_suffix("")
    return passes(
        ["clang++-22", *flags, "-fpch-instantiate-templates", "-x", "c++-header", header, "-o", CLANG_PCH]
    )


def unity_files(commands: dict[Path, list[str]]) -> dict[Path, Path]:
    """For each source that the build compiles together with others, the file that includes them all."""
    return {
        Path(name).resolve(): file
        for file in commands
        if file.parent.name == "Unity"
        for name in re.findall(r'#include "(.+)"', file.read_text())
    }


def clang_tidy(sources: list[Path]) -> bool:
    """Headers are checked through the sources that include them."""
    commands = build_commands()
    unity = unity_files(commands)
    sources = sorted({unity.get(source, source) for source in sources})
    for source in sources:
        if source not in commands:
            print(f"{source.relative_to(ROOT)} is no C++ source of this build; only its includers check it")
    flags = {source: clang_flags(commands[source]) for source in sources if source in commands}
    if any("-include-pch" in used for used in flags.values()) and not precompile(commands):
        return False

    def check(source: Path) -> bool:
        return passes(["clang-tidy-22", "--quiet", source, "--", *flags[source]], BUILD)

    largest_first = sorted(flags, key=lambda source: -source.stat().st_size)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(check, largest_first)))


def oldest_gcc_accepts_kernels(files: list[Path]) -> bool:
    """The CPU kernels are written in the compiler's own extensions, which differ for each instruction set."""
    kernels = ROOT / "ops" / "cpu"
    if not any(file.is_relative_to(kernels) for file in files):
        return True
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands = [
        [OLDEST_GCC, *shlex.split(entry["command"])[1:], "-Werror", "-fsyntax-only"]
        for entry in entries
        if Path(entry["file"]).resolve().is_relative_to(kernels)
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(lambda command: passes(command, BUILD), commands)))


def folders_are_in_order() -> bool:
    code = [file for file in all_files() if file.suffix in SOURCE_SUFFIXES | HEADER_SUFFIXES]
    faults = folder_order.faults(ROOT, code)
    for fault in faults:
        print(fault, flush=True)
    return not faults


def main() -> int:
    files = sorted({Path(name).resolve() for name in sys.argv[1:]}) or all_files()
    files = [file for file in files if not file.is_dir() and not file.is_symlink()]
    sources = [file for file in files if file.suffix in SOURCE_SUFFIXES]
    headers = [file for file in files if file.suffix in HEADER_SUFFIXES]
    python = [file for file in files if file.suffix == ".py"]
    mypy = [sys.executable, "-m", "mypy"]
    checks = [
        (["clang-format-22", "--dry-run", "--Werror"], sources + headers),
        (["shellcheck"], [file for file in files if is_shell_script(file)]),
        (["ruff", "format", "--diff", "--no-cache"], python),
        (["ruff", "check", "--no-cache"], python),
        (
            [*mypy, "--strict", "--ignore-missing-imports", f"--cache-dir={WORK / 'mypy'}"],
            [file for file in python if not file.is_relative_to(ROOT / "tests")],
        ),
    ]
    results = [passes([*command, *subjects]) for command, subjects in checks if subjects]
    results.append(folders_are_in_order())
    clean = all([*results, oldest_gcc_accepts_kernels(sources + headers), clang_tidy(sources)])
    print(f"lint: {'no findings' if clean else 'findings'} in {len(files)} files")
    return 0 if clean else 1


if __name__ == "__main__":
    sys.exit(main())
