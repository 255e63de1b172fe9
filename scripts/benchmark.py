#!/usr/bin/env python3
"""Print tilesim's CPU time and host memory against their targets, as a Markdown table. Exit 1 if one is missed."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
YARDSTICK = "head -c 1000000000 /dev/zero | sha256sum"

# The arguments of `tilesim run`, and the most yardsticks and MiB that it may take.
RUNS = [
    ("resnet50 --arch tpu-v5e", 0.05, 100),
    ("resnet50 --arch ipu-mk2", 0.25, 300),
    ("resnet50 --arch wormhole-n150", 0.3, 300),
    ("resnet50 --arch ipu-mk2 --set arch.exchange.topology=mesh", 2, 1024),
    ("resnet50 --arch ipu-mk2 --values", 2, 2048),
    ("bert-large-train --arch ipu-mk2", 2, 1024),
]

# What grows, the arguments with {} for its size, the two sizes, and the most that time and memory may grow.
SCALINGS = [
    ("layers, all different", "layers.yaml --set model.layers={}", 20, 200, 12),
    ("tiles", "resnet50 --set arch.tiles.count={}", 1472, 14720, 12),
    ("LSTM steps", "lstm.yaml --set model.steps={}", 100, 1000, 2),
    ("replicas", "resnet50-train --set plan.replicas={}", 16, 160, 2),
    ("replicas", "resnet50-train --set plan.replicas={}", 16, 256, 2),
]

FILES = {
    "layers.yaml": """
format: 1
params: {layers: 20}
dtype: float16
inputs: {image: [1, 28, 28, 32]}
layers:
  - {repeat: $layers, op: conv2d, filters: 32 + $index, kernel_size: 3, padding: same, activation: relu}
""",
    "lstm.yaml": """
format: 1
params: {steps: 100}
dtype: float16
inputs: {words: [16, $steps, 256]}
layers:
  - {op: lstm, units: 256}
  - {name: loss, op: reduce_mean}
training: {loss: loss}
""",
    "sweep.yaml": """
format: 1
model: resnet50
vary:
  arch.tiles.count: {from: 752, to: 1472, step: 80}
  arch.memory.tcm.size: {from: 384 KiB, to: 960 KiB, step: 64 KiB}
""",
}
SWEEP_MOST_SECONDS = 180


@dataclass
class Cost:
    seconds: float
    mib: float


@dataclass
class Row:
    work: str
    time: str
    memory: str
    holds: bool


def measure(command: list[str], folder: Path) -> Cost:
    """CPU time and peak resident memory of a process and its children."""
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            errors.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{errors.read()}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


@dataclass
class Bench:
    tilesim: Path
    folder: Path
    repeats: int

    def fastest(self, command: list[str]) -> Cost:
        return min((measure(command, self.folder) for _ in range(self.repeats)), key=lambda cost: cost.seconds)

    def run(self, arguments: str) -> Cost:
        return self.fastest([str(self.tilesim), "run", *arguments.split()])

    def rows(self, yardstick: float) -> Iterator[Row]:
        for arguments, most_yardsticks, most_mib in RUNS:
            cost = self.run(arguments)
            yardsticks = cost.seconds / yardstick
            yield Row(
                f"`{arguments}`",
                f"{cost.seconds:.2f} s, {yardsticks:.3f} yardsticks ({most_yardsticks})",
                f"{cost.mib:.0f} MiB ({most_mib})",
                yardsticks <= most_yardsticks and cost.mib <= most_mib,
            )
        for what, arguments, few, many, most in SCALINGS:
            small, large = self.run(arguments.format(few)), self.run(arguments.format(many))
            time, memory = large.seconds / small.seconds, large.mib / small.mib
            yield Row(
                f"{many} against {few} {what}",
                f"{large.seconds:.2f} s, {time:.1f} times ({most})",
                f"{large.mib:.0f} MiB, {memory:.1f} times ({most})",
                max(time, memory) <= most,
            )
        cost = measure([str(self.tilesim), "sweep", "sweep.yaml", "--out", "sweep"], self.folder)
        time_text = f"{cost.seconds:.0f} s ({SWEEP_MOST_SECONDS})"
        yield Row("a 100-point `resnet50` sweep", time_text, f"{cost.mib:.0f} MiB", cost.seconds <= SWEEP_MOST_SECONDS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tilesim", type=Path, default=ROOT / "build/tilesim")
    parser.add_argument("--repeats", type=int, default=3, help="of each run; the fastest counts")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.tilesim.resolve(), Path(folder), options.repeats)
        for name, text in FILES.items():
            (bench.folder / name).write_text(text)
        yardstick = bench.fastest(["sh", "-c", YARDSTICK]).seconds
        print(f"One yardstick, `{YARDSTICK}`, took {yardstick:.2f} s of CPU.\n")
        print("| work | CPU time (at most) | host memory (at most) | holds |\n|---|---|---|---|")
        all_hold = True
        for row in bench.rows(yardstick):
            print(f"| {row.work} | {row.time} | {row.memory} | {'yes' if row.holds else 'no'} |", flush=True)
            all_hold &= row.holds
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
