#!/usr/bin/env python3
"""Run every flag that tilesim suggests for the bundled models on the presets, and count those that gain.

Exits with 1 unless 95% of them gain at least 1%, and none loses or stops fitting.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LEAST_GAIN = 1.01
LEAST_SHARE_GAINING = 0.95


def names(shelf: str) -> list[str]:
    return sorted(path.stem for path in (ROOT / "configs" / shelf).glob("*.yaml"))


def gains(model: str, arch: str) -> list[tuple[float, str]]:
    """Nothing for a model that does not fit that chip, or needs links that it lacks."""
    with tempfile.TemporaryDirectory() as folder:
        line = [str(ROOT / "build/tilesim"), "run", model, "--arch", arch, "--advise", "--json", "--out", folder]
        done = subprocess.run(line, capture_output=True, text=True, check=False)
    if done.returncode in (2, 3):
        return []
    done.check_returncode()
    limits = [limit for limit in json.loads(done.stdout)["limits"] if "gain" in limit]
    return [(limit["gain"], f"{model} on {arch}, {limit['cause']}: {limit['try']}") for limit in limits]


def main() -> int:
    models = sys.argv[1:] or names("models")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        flags = [flag for own in pool.map(lambda pair: gains(*pair), product(models, names("arch"))) for flag in own]
    weak = sorted(flag for flag in flags if flag[0] < LEAST_GAIN)
    for gain, what in weak:
        print(f"{gain:.3f}  {what}")
    losing = sum(gain < 1 for gain, _ in weak)
    print(f"Of {len(flags)} flags, {len(flags) - len(weak)} gain 1% or more, and {losing} lose.")
    return int(losing > 0 or len(weak) > (1 - LEAST_SHARE_GAINING) * len(flags))


if __name__ == "__main__":
    sys.exit(main())
