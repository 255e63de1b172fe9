#!/usr/bin/env python3
"""Run reference cases at plan.dtype=float16, and hold each result within 2% of its largest expected value.

usage: check_float16.py SHARED ARGUMENT...   (the arguments are those of SHARED/tools/check_cases.py, with a --)
"""

import importlib
import math
import sys
from pathlib import Path
from typing import Any

SHARE_OF_LARGEST = 0.02


def main() -> int:
    sys.path.append(str(Path(sys.argv.pop(1)) / "tools"))
    sys.argv += ["--set", "plan.dtype=float16"]
    checker: Any = importlib.import_module("check_cases")
    compare = checker.compare

    def compare_loosely(what: str, got: object, want: Any, *_tolerances: float) -> None:  # noqa: ANN401
        largest = max((abs(value) for value in want.items if math.isfinite(value)), default=0)
        compare(what, got, want, 0, SHARE_OF_LARGEST * largest)

    checker.compare = compare_loosely
    return int(checker.main())


if __name__ == "__main__":
    sys.exit(main())
