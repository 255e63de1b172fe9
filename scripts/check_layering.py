#!/usr/bin/env python3
"""Check that each source folder includes only those before it, and each subfolder likewise within its parent."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each folder's parts, in order. "." stands for the folder's own files.
ORDER = {
    "": "base traces memory exchange tiles graph kernels compiler frontends sim",
    "base": ". yaml",
    "traces": ". html",
    "kernels": """views elementwise reduce quantise host layout dropout pooling norm softmax activations product
                  gather dense scan loss recurrent attention experts collectives traffic package""",
    "kernels/package": "include .",
    "compiler": ". lowering cost schedule passes",
    "compiler/passes": "training sharding parallel fusion quantisation .",
    "frontends": ". import yaml onnx tensorflow keras huggingface formats",
    "sim": "config findings runtime train generate planning explore validate migrate api cli",
}
INCLUDE = re.compile(r'\s*#\s*include\s*(?:"([^"]+)"|<(yaml-cpp))')
YAML_READER = Path("base/yaml/yaml_parser.cpp")


def position(path: Path) -> list[int] | None:
    """The place of the file's folder at each level. None for a folder that ORDER lacks."""
    places = []
    parts = [*path.parent.parts, "."]
    for depth, part in enumerate(parts):
        siblings = ORDER.get("/".join(parts[:depth]), ".").split()
        if part not in siblings:
            return None
        places.append(siblings.index(part))
        if part == "include":
            break
    return places


def breaches(root: Path) -> Iterator[str]:
    for folder in ORDER[""].split():
        for path in sorted((root / folder).rglob("*.[ch]pp")):
            name = path.relative_to(root)
            own = position(name)
            if own is None:
                yield f"{name}: give its folder a place in scripts/check_layering.py"
                continue
            for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
                if not (match := INCLUDE.match(line)):
                    continue
                if match[2] and name != YAML_READER:
                    yield f"{name}:{number}: only {YAML_READER} may include yaml-cpp"
                if match[1] and (root / match[1]).exists():
                    other = position(Path(match[1]))
                    if other is None or other > own:
                        yield f"{name}:{number}: {name.parent}/ may not include {Path(match[1]).parent}/"


def main() -> int:
    found = list(breaches(Path(__file__).resolve().parent.parent))
    print("\n".join(found) or "Every folder includes only those before it.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
