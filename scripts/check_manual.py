#!/usr/bin/env python3
"""Check the links of README.md and docs/*.md, and run their commands with build/, each page in a scratch folder.

usage: check_manual.py [PAGE...]

- Each line of an `sh` block runs. It must succeed, or end with a comment such as `# exits with 1`.
- A `python` block runs, and a `yaml` block that starts with `# NAME.yaml` is saved under that name.
- A `tilesim` command within a sentence runs if it has arguments and no PLACEHOLDER.
- What .ci/run itself runs is not run again.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
RUN_BY_CI = {"scripts/run", "scripts/test", "tilesim validate", "build/tilesim validate"}


def prose(page: Path) -> str:
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def faults_of_text(page: Path) -> Iterator[str]:
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"the link to {name}#{anchor} leads nowhere"
    for command in re.findall(r"^ {4}((?:tilesim |build/|scripts/|cmake ).*)", prose(page), re.MULTILINE):
        yield f"'{command}' would not be run; put it in an sh block"


def commands(page: Path, folder: Path) -> Iterator[str]:
    """The page's commands in order. The files that it shows are saved as they come."""
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "sh":
            yield from filter(None, text.replace("\\\n", "").splitlines())
        elif language == "python":
            (folder / "example.py").write_text(text, encoding="utf-8")
            yield "/usr/bin/python3 example.py"
        elif language == "yaml" and (name := re.match(r"# ([\w-]+\.yaml)\n", text)):
            (folder / name[1]).write_text(text, encoding="utf-8")
    yield from re.findall(r"`((?:build/)?tilesim (?:--help|\w+ [^`A-Z\n]+))`", prose(page))


def faults_of_commands(page: Path, folder: Path) -> Iterator[str]:
    for name in ("docs", "examples"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("build", "configs", "scripts"):
        (folder / name).symlink_to(ROOT / name)
    paths = {"PATH": f"{ROOT}/build/bin:{os.environ['PATH']}", "PYTHONPATH": f"{ROOT}/build/python"}
    for command in commands(page, folder):
        if command.partition("#")[0].strip() in RUN_BY_CI:
            continue
        stated = re.search(r"# exits with (\d+)", command)
        start = time.monotonic()
        result = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=folder,
            env=os.environ | paths,
            capture_output=True,
            text=True,
            check=False,
        )
        print(f"{time.monotonic() - start:5.1f} s  {command}", flush=True)
        if result.returncode != (int(stated[1]) if stated else 0):
            yield f"'{command}' exited with {result.returncode}\n{result.stdout}{result.stderr}"


def main() -> int:
    pages = [Path(name) for name in sys.argv[1:]] or [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    faults = []
    for page in pages:
        with tempfile.TemporaryDirectory() as folder:
            found = [*faults_of_text(page), *faults_of_commands(page, Path(folder))]
        faults += [f"{page.name}: {fault}" for fault in found]
    print("\n".join(faults) or "The manual's links and commands work.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
