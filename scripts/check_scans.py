#!/usr/bin/env python3
"""Scan the TCM, the tile count and each bandwidth finely, for the bundled models on every kind of preset.

Exits with 1 if a point is over 2% slower than a smaller one, or does not fit where a smaller one does.
Arguments choose models, presets and keys by name.
"""

import csv
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_JITTER = 1.02
POINTS = 9
KIB, MIB, GB = 2**10, 2**20, 10**9

TCM, TILES, FABRIC = "memory.tcm.size", "tiles.count", "exchange.bytes_per_cycle"
MAIN, SHARED, MESH = "memory.main.bandwidth", "memory.shared.bandwidth", "exchange.link_bytes_per_cycle"
LINKS = "links.bandwidth"

# Each scan runs from this value to twice as much, in steps of 9% or of 1.
STARTS = {
    "ipu-mk2": {TCM: 440 * KIB, TILES: 1040, FABRIC: 3, LINKS: 20 * GB},
    "hexagon-v75": {TCM: 5 * MIB, TILES: 1, MAIN: 45 * GB},
    "tpu-v4": {TCM: 11 * MIB, TILES: 2, MAIN: 850 * GB, SHARED: 3000 * GB, LINKS: 30 * GB},
    "wormhole-n150": {TCM: MIB, TILES: 32, FABRIC: 22, MESH: 22, MAIN: 200 * GB},
}
# So that the large models fit, and more tiles are not farther apart.
SETTINGS = {"arch.exchange.latency_per_hop": 0, "arch.memory.main.size": "256 GiB"}
PODS = ["bert-large-train", "moe"]
TOO_LARGE_FOR_AN_IPU = ["llama-8b", "llama-8b-train", "llama-70b", "mixtral-8x7b"]


@dataclass
class Scan:
    name: str
    points: list[tuple[int, int | None]]  # Each value, and its cycles if the model fits.

    def faults(self) -> Iterator[str]:
        fewest = None
        for value, cycles in self.points:
            if fewest and not cycles:
                yield f"{value} does not fit"
            elif fewest and cycles and cycles > MOST_JITTER * fewest:
                yield f"{value} is {cycles / fewest - 1:.1%} slower"
            fewest = min(filter(None, [fewest, cycles]), default=None)


def run_scan(model: str, arch: str, key: str) -> Scan:
    values = sorted({round(STARTS[arch][key] * 2 ** (step / (POINTS - 1))) for step in range(POINTS)})
    sweep = {"format": 1, "model": model, "arch": arch, "set": SETTINGS, "vary": {f"arch.{key}": values}}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "scan.yaml").write_text(json.dumps(sweep))
        line = [str(ROOT / "build/tilesim"), "sweep", f"{folder}/scan.yaml", "--out", f"{folder}/out"]
        subprocess.run(line, capture_output=True, check=False)
        rows = csv.DictReader(Path(folder, "out/results.csv").read_text().splitlines())
        cycles = [int(row["cycles"]) if row["status"] == "ok" else None for row in rows]
    return Scan(f"{model} on {arch}, {key}", list(zip(values, cycles, strict=True)))


def chosen(names: list[str]) -> list[str]:
    return [name for name in names if name in sys.argv[1:]] or names


def main() -> int:
    models = chosen(sorted(path.stem for path in (ROOT / "configs/models").glob("*.yaml")))
    keys = chosen([TCM, TILES, FABRIC, MAIN, SHARED, MESH, LINKS])
    scans = points = faults = 0
    for model, arch, key in product(models, chosen(list(STARTS)), keys):
        if key not in STARTS[arch] or (key == LINKS and model not in PODS):
            continue
        if arch == "ipu-mk2" and model in TOO_LARGE_FOR_AN_IPU:
            continue
        scan = run_scan(model, arch, key)
        found = list(scan.faults())
        fitting = sum(cycles is not None for _, cycles in scan.points)
        print(f"{scan.name}: {fitting} of {len(scan.points)} fit", *found, sep="; ", flush=True)
        scans, points, faults = scans + (fitting > 0), points + fitting, faults + len(found)
    print(f"In {scans} scans, {faults} of {points} points are worse than a smaller one.")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
