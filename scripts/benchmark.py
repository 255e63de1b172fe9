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

PREFILL = "run llama-8b --set model.tokens={0} --set model.context={0}"
DECODER = "run configs/measurements/models/decoder-train.yaml --set plan.recompute=true"

# The arguments of `tilesim`, from the top of the checkout, and the most yardsticks and MiB that it may take.
RUNS = [
    ("run resnet50 --arch tpu-v5e", 0.015, 100),
    ("run resnet50 --arch ipu-mk2", 0.03, 300),
    ("run resnet50 --arch ipu-mk2 --values", 0.6, 2048),
    ("run resnet50 --arch wormhole-n150", 0.3, 300),
    ("run resnet50 --arch ipu-mk2 --set arch.exchange.topology=mesh", 2, 1024),
    ("run bert-large-train --arch ipu-mk2", 0.6, 1024),
    (f"{PREFILL.format(2048)} --arch tpu-v4", 0.2, 200),
    (f"{PREFILL.format(32768)} --arch tpu-v4", 0.4, 300),
    (f"{PREFILL.format(8192)} --arch hexagon-v75 --set plan.weight_dtype=int4", 0.4, 300),
    ("run tests/compiler/plans/head-train.yaml --arch tpu-v4", 0.2, 200),
    (f"{DECODER} --arch tpu-v4 --set plan.replicas=64 --set plan.shard_optimizer=true", 0.6, 500),
    (
        f"{DECODER} --arch tpu-v5p --set model.batch=32 --set model.depth=128 --set model.width=16384"
        " --set model.hidden=114688 --set model.heads=256 --set model.key_value_heads=256 --set model.words=32000"
        " --set plan.replicas=128 --set plan.tensor_parallel=16 --set plan.shard_weights=true",
        1,
        500,
    ),
    ("run mnist-mlp --arch tpu-v4 --set plan.replicas=16384", 1, 500),
    ("generate llama-70b --arch tpu-v5e --set plan.tensor_parallel=16 --prompt 2048 --new 512", 1, 300),
    ("plan llama-70b --arch tpu-v5e --chips 16", 10, 2048),
    ("plan llama-8b-train --arch tpu-v4 --chips 64", 10, 2048),
    ("plan resnet50-train --arch ipu-mk2 --chips 16", 10, 2048),
]

# What grows, the arguments with {} for its size, the two sizes, and the most that time and memory may grow.
SCALINGS = [
    ("layers, all different", "layers.yaml --set model.layers={}", 20, 200, 12),
    ("equal layers", "llama-8b --arch tpu-v5p --set model.depth={}", 16, 160, 2),
    ("tiles", "resnet50 --set arch.tiles.count={}", 1472, 14720, 12),
    ("LSTM steps", "lstm.yaml --set model.steps={}", 100, 1000, 2),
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
        # Status 3 is the verdict that a model does not fit, which is an answer too.
        if os.waitstatus_to_exitcode(status) not in (0, 3):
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
        return self.fastest([str(self.tilesim), *arguments.split()])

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
            small, large = (self.run("run " + arguments.format(size)) for size in (few, many))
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
        for name in ("configs", "tests"):
            (bench.folder / name).symlink_to(ROOT / name)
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
