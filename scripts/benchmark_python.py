#!/usr/bin/python3
"""Print what a Python call costs beside its command, and how 1,000 calls change the memory. Exit 1 on a miss.

usage: PYTHONPATH=build/python scripts/benchmark_python.py
"""

import gc
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy

import tilesim

PROGRAM = Path(__file__).resolve().parent.parent / "build/tilesim"
MOST_TIME = 1.1
MOST_GROWTH_MIB = 2
REPEATS = 5
FEW_TILES = {"arch.tiles.count": 16}
GRID = "{format: 1, model: resnet18, vary: {arch.tiles.count: {from: 772, to: 1472, step: 100}}}"

TIMED: dict[str, Callable[[], object]] = {
    "run mnist-mlp": lambda: tilesim.run("mnist-mlp").seconds,
    "run resnet50": lambda: tilesim.run("resnet50").seconds,
    "run resnet18 --fetch logits": lambda: tilesim.run("resnet18", fetch="logits").values,
    "inspect resnet50": lambda: tilesim.inspect("resnet50").flops,
    "sweep ../grid.yaml": lambda: tilesim.sweep("../grid.yaml")["points"],
}


def refused() -> None:
    try:
        tilesim.run("mnist-mlp", set=FEW_TILES, feed={"image": numpy.zeros(3)})
    except tilesim.InputError:
        return
    sys.exit("a feed of the wrong shape was accepted")


def computed() -> None:
    x = tilesim.Graph().placeholder("x", [8, 8])
    transformer = tilesim.Transformer(set=FEW_TILES)
    square = transformer.computation(x @ x, x)
    transformer.initialize()
    square(numpy.eye(8))


REPEATED: dict[str, Callable[[], object]] = {
    "`run` with values": lambda: tilesim.run("mnist-mlp", set={**FEW_TILES, "model.batch": 4}, fetch="logits").values,
    "a refused `run`": refused,
    "a new `Transformer`": computed,
}


def seconds_in_new_folder(parent: str, work: Callable[[], object]) -> float:
    os.chdir(tempfile.mkdtemp(dir=parent))
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def times_of(arguments: str, folder: str) -> tuple[float, float]:
    """The fastest of the command's times, and of the call's."""

    def command() -> None:
        subprocess.run([str(PROGRAM), *arguments.split()], check=True, capture_output=True)

    pairs = [[seconds_in_new_folder(folder, work) for work in (command, TIMED[arguments])] for _ in range(REPEATS)]
    return min(pair[0] for pair in pairs), min(pair[1] for pair in pairs)


def resident_mib_after(calls: int, work: Callable[[], object]) -> float:
    for _ in range(calls):
        work()
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def main() -> int:
    holds = []
    print("| 1,000 calls of | resident memory after 100 others | then |\n|---|---|---|")
    for name, work in REPEATED.items():
        before, after = resident_mib_after(100, work), resident_mib_after(1000, work)
        print(f"| {name} | {before:.1f} MiB | {after:.1f} MiB |", flush=True)
        holds.append(after - before <= MOST_GROWTH_MIB)
    print("\n| work | command | call | ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "grid.yaml").write_text(GRID)
        for arguments in TIMED:
            command, call = times_of(arguments, folder)
            print(f"| `{arguments}` | {command:.3f} s | {call:.3f} s | {call / command:.2f} |", flush=True)
            holds.append(call <= MOST_TIME * command)
    return 0 if all(holds) else 1


if __name__ == "__main__":
    sys.exit(main())
