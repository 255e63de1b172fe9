#!/usr/bin/env python3
"""Refit the presets' constants to the shipped measurements, and renew every figure that states their error.

It rewrites the lines marked `# fitted` and the `evidence` in configs/arch/, and the tables of README.md and
docs/accuracy.md. The build tree links to configs/, so each fit starts from the results of those before it.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PRESETS = ROOT / "configs" / "arch"
MEASUREMENTS = ROOT / "configs" / "measurements"

Result = dict[str, Any]


@dataclass(frozen=True)
class Fit:
    family: str
    preset: str  # The file that holds the keys for its family.
    sets: str
    keys: str


FITS = [
    Fit("ipu", "ipu-mk2", "bow-tile", "tiles.matrix.start_cycles"),
    Fit("ipu", "ipu-mk2", "mk1-exchange", "exchange.sync_latency exchange.sync_per_hop"),
    Fit("ipu", "ipu-mk2", "bow-matmul", "tiles.matrix.pack_bytes_per_cycle tiles.matrix.finish_cycles"),
    Fit("ipu", "ipu-mk2", "mk1-conv", "tiles.matrix.image_row_cycles"),
    Fit("ipu", "ipu-mk2", "mk1-reduce", "tiles.vector.combine_cycles tiles.vector.reduce_bytes_per_cycle"),
    Fit("ipu", "ipu-c600", "c600-models", "launch_latency"),
    Fit("ipu", "ipu-mk2", "pod-resnet50-training", "links.rack.barrier"),
    Fit(
        "hexagon",
        "hexagon-v75",
        "hexagon-zoo hexagon-models",
        "launch_latency dispatch_latency tiles.shuffle_bytes_per_cycle tiles.vector.issue_cycles"
        " tiles.vector.overlap tiles.matrix.load_bytes_per_cycle tiles.matrix.start_cycles"
        " tiles.matrix.pack_bytes_per_cycle",
    ),
    # The two sets pull the launch apart. A profile gives about 1 us, which the bound keeps it near.
    Fit("tpu", "tpu-v5e", "v4-vector v6e-matmul", "launch_latency=400ns..2us tiles.vector.float16_slots"),
    Fit("tpu", "tpu-v5e", "v4-core v6e-attention", "tiles.vector.issue_cycles tiles.vector.row_slots"),
    # Feed-forward layers of few tokens wait for HBM alone.
    Fit("tpu", "tpu-v5e", "v6e-feed-forward", "memory.main.efficiency"),
    # These rows, of a large VMEM, barely fix the time between strips, which decides much on a small one.
    Fit("tpu", "tpu-v5e", "v6e-matmul", "strip_latency=0..3000 tiles.matrix.efficiency"),
    Fit("tpu", "tpu-v5e", "v4-all-reduce", "links.collective_setup"),
    Fit("tenstorrent", "wormhole-n150", "wormhole-noc", "exchange.sync_latency"),
    Fit("tenstorrent", "wormhole-n150", "wormhole-dram", "memory.main.latency exchange.dma_bytes_per_cycle"),
    Fit("tenstorrent", "wormhole-n150", "tenstorrent-matmul", "launch_latency tiles.matrix.efficiency"),
]


def validate(tilesim: str, *words: str) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        line = [tilesim, "validate", "--json", "--out", f"{folder}/out", *words]
        done = subprocess.run(line, stdout=subprocess.PIPE, text=True, check=False)
    # Status 1 says that a set is past its bound, which the tables are to show.
    if done.returncode > 1 or not done.stdout:
        sys.exit(f"{' '.join(line)} failed")
    result: Result = json.loads(done.stdout)
    return result


def replace_once(path: Path, pattern: str, new: str) -> None:
    """Keeps the pattern's first group, and replaces the rest."""
    text, count = re.subn(pattern, lambda match: str(match[1]) + new, path.read_text(), flags=re.MULTILINE)
    if count != 1:
        sys.exit(f"{path}: {count} places match {pattern}")
    path.write_text(text)


def leading_number(text: str) -> float:
    return float(text.split()[0])


def store_key(preset: str, key: Result) -> None:
    """A preset may state the key in another unit than the fit does, so its number moves by the fit's factor."""
    path = PRESETS / f"{preset}.yaml"
    # Each part of the name is the next line so indented.
    parts = [rf"^{'  ' * depth}{part}:" for depth, part in enumerate(key["key"].split("."))]
    pattern = "(" + r"(?s:.*?)".join(parts) + r" )([0-9.]+)( [^ #]+)? +(?=# fitted)"
    line = re.search(pattern, path.read_text(), flags=re.MULTILINE)
    if line is None:
        sys.exit(f"{path} marks no {key['key']} as fitted")
    before, after = leading_number(key["before"]), leading_number(key["after"])
    if line[3] and before > 0:
        after = float(f"{float(line[2]) * after / before:.3g}")
    replace_once(path, pattern, f"{after:g}{line[3] or ''}  ".ljust(len(line[0]) - len(line[1])))


def refit(tilesim: str, fit: Fit) -> None:
    for key in validate(tilesim, *fit.sets.split(), "--fit", *fit.keys.split())["fitted"][0]["keys"]:
        print(f"{fit.preset}: {key['key']}: {key['before']} -> {key['after']} ({key['least']} to {key['most']})")
        store_key(fit.preset, key)


def percent(errors: Result | None, key: str = "mean_error", form: str = ".1f") -> str:
    return "none" if errors is None else f"{100 * errors[key]:{form}}%"


def store_figures(result: Result) -> None:
    """A table's row is found by the set's name. It keeps its first two cells."""
    name, time, held, baseline = result["name"], result["time"], result["held_out"], result["baseline"]
    cells = {
        ROOT / "README.md": [percent(held, form=".0f"), percent(baseline, form=".0f")],
        ROOT / "docs" / "accuracy.md": [
            str(time["rows"]),
            percent(time),
            percent(time, "bias", "+.1f"),
            percent(time, "worst_error", "+.0f"),
            percent(result if result["bound"] else None, "bound", "g"),
            str(held["rows"] if held else 0),
            percent(held),
            percent(baseline),
        ],
    }
    for path, figures in cells.items():
        row = rf"^(\| `{name}` \|[^|]*\| )(?:[0-9]|none).*$"
        if re.search(row, path.read_text(), flags=re.MULTILINE):
            replace_once(path, row, " | ".join(figures) + " |")
    evidence = rf"^(  - \{{set: {name},.* error_percent: )[0-9.]+"
    for path in PRESETS.glob("*.yaml"):
        if held and re.search(evidence, path.read_text(), flags=re.MULTILINE):
            replace_once(path, evidence, percent(held).removesuffix("%"))
    print(f"{name}: {percent(time)}, held out {percent(held)}{'' if result['within_bound'] else ', PAST ITS BOUND'}")


def main() -> int:
    families = sorted({fit.family for fit in FITS})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", nargs="*", choices=families, default=families, help="with none, only the figures")
    parser.add_argument("--sets", nargs="+", default=[], help="whose figures to renew; by default all")
    parser.add_argument("--tilesim", default=str(ROOT / "build" / "tilesim"))
    options = parser.parse_args()
    for fit in FITS:
        if fit.family in options.fit:
            refit(options.tilesim, fit)
    files = [path for path in sorted(MEASUREMENTS.rglob("*.json")) if not options.sets or path.stem in options.sets]
    results = validate(options.tilesim, *map(str, files))["sets"]
    for result in results:
        store_figures(result)
    return int(not all(result["within_bound"] for result in results))


if __name__ == "__main__":
    sys.exit(main())
