#!/usr/bin/env python3
"""Check that each source folder includes only itself and the folders before it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

FOLDERS = ["base", "traces", "memory", "exchange", "tiles", "kernels", "sim"]
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^/">]+)/')
YAML_READER = Path("sim/config/yaml_parser.cpp")


def breaches(root: Path) -> Iterator[str]:
    for level, folder in enumerate(FOLDERS):
        forbidden = {*FOLDERS[level + 1:], "tests", ".."}
        for path in sorted((root / folder).rglob("*.[ch]pp")):
            name = path.relative_to(root)
            for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
                included = match[1] if (match := INCLUDE.match(line)) else None
                if included in forbidden:
                    yield f"{name}:{number}: {folder}/ may not include {included}/"
                if included == "yaml-cpp" and name != YAML_READER:
                    yield f"{name}:{number}: only {YAML_READER} may include yaml-cpp"


def main() -> int:
    found = list(breaches(Path(__file__).resolve().parent.parent))
    print("\n".join(found) or "Every folder includes only those before it.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
