#!/usr/bin/env python3
"""Run clang-tidy on one unity file per directory, which parses the shared headers once, not once per source."""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# It holds nothing but Catch2's own implementation.
SKIPPED = {ROOT / "tests/support/runner.cpp"}


@dataclass
class Unit:
    sources: list[Path] = field(default_factory=list)
    flags: dict[str, None] = field(default_factory=dict)  # An ordered set.


def preprocessor_flags(command: str) -> list[str]:
    words = iter(shlex.split(command))
    flags = []
    for word in words:
        if word == "-isystem":
            flags.append(word + next(words))
        elif word.startswith(("-I", "-D", "-std=")):
            flags.append(word)
    return flags


def sources_in(compiled: Path) -> list[Path]:
    """The build joins sources into .cxx files that only include them."""
    if compiled.suffix != ".cxx":
        return [compiled]
    return [Path(name) for name in re.findall(r'#include "(.*)"', compiled.read_text())]


def read_units(build: Path) -> dict[Path, Unit]:
    units: dict[Path, Unit] = defaultdict(Unit)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        for source in (path.resolve() for path in sources_in(Path(entry["file"]))):
            if source.is_relative_to(ROOT) and not source.is_relative_to(build) and source not in SKIPPED:
                unit = units[source.parent.relative_to(ROOT)]
                unit.sources.append(source)
                unit.flags.update(dict.fromkeys(preprocessor_flags(entry["command"])))
    return units


def is_clean(directory: Path, unit: Unit, build: Path) -> bool:
    unity = build / "tidy" / f"{'-'.join(directory.parts)}.cpp"
    unity.parent.mkdir(exist_ok=True)
    unity.write_text("".join(f'#include "{source}"  // NOLINT\n' for source in sorted(set(unit.sources))))
    flags = ["-std=gnu++17", *unit.flags]  # CMake names no standard where GCC's default will do.
    line = ["clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy", str(unity), "--", *flags]
    done = subprocess.run(line, capture_output=True, text=True)
    print(f"{directory}: clean" if done.returncode == 0 else done.stdout + done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="*", type=Path, help="relative to the root; default: all")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="holds compile_commands.json")
    options = parser.parse_args()
    build = options.build.resolve()
    units = read_units(build)
    if unknown := [str(directory) for directory in options.directories if directory not in units]:
        parser.error(f"no sources are compiled in {', '.join(unknown)}")
    chosen = options.directories or sorted(units)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda directory: is_clean(directory, units[directory], build), chosen))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
