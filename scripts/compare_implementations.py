#!/usr/bin/env python3
"""Print the table of docs/training.md: one training step of each op, optimised, fused and generic.

Arguments go to tilesim, as in `--arch ipu-mk1`.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

TILESIM = Path(__file__).resolve().parent.parent / "build" / "tilesim"
CODE = ("vertex_code", "vertex_state", "control_code", "exchange_code")

Mapping = dict[str, Any]


def floats(*shape: int) -> Mapping:
    return {"shape": shape, "requires_grad": True}


def tied_table(factor: int) -> list[Mapping]:
    lookup = {"name": "e", "op": "embedding", "input_dim": 32000, "output_dim": 512, "serialization_factor": factor}
    return [lookup, {"op": "dense", "tied_to": "e"}]


IMPLEMENTATIONS = ("optimized", "fused", "generic")
# Nothing fuses with a generic layer, so the loss keeps its cycles to itself.
LOSS = {"name": "loss", "op": "reduce_sum", "implementation": "generic"}
IMAGES = floats(32, 64, 64, 64)
IDS = {"shape": [256], "dtype": "int32"}
RECURRENT = {"units": 256, "return_sequences": True}
ROWS: list[tuple[str, Mapping, list[Mapping]]] = [
    ("`lstm`, 100 steps", floats(16, 100, 256), [{"op": "lstm", **RECURRENT}]),
    ("`lstm`, 100 steps, `recompute`", floats(16, 100, 256), [{"op": "lstm", "recompute": True, **RECURRENT}]),
    ("`lstm`, 200 steps", floats(16, 200, 256), [{"op": "lstm", **RECURRENT}]),
    ("`gru`, 100 steps", floats(16, 100, 256), [{"op": "gru", **RECURRENT}]),
    ("`gru`, 200 steps", floats(16, 200, 256), [{"op": "gru", **RECURRENT}]),
    ("`dropout`, 8 layers", IMAGES, [{"op": "dropout", "rate": 0.1, "repeat": 8}]),
    ("tied `embedding`, factor 1", IDS, tied_table(1)),
    ("tied `embedding`, factor 8", IDS, tied_table(8)),
    ("`group_norm`", IMAGES, [{"op": "group_norm"}]),
    ("`batch_norm`", IMAGES, [{"op": "batch_norm"}]),
    ("`instance_norm`", IMAGES, [{"op": "instance_norm"}]),
    ("`layer_norm`", IMAGES, [{"op": "layer_norm"}]),
    ("`gelu`, tanh", IMAGES, [{"op": "gelu", "approximate": True}]),
    ("`gelu`, erf", IMAGES, [{"op": "gelu", "approximate": False}]),
]


def measure(x: Mapping, layers: list[Mapping], implementation: str) -> list[str]:
    model = {
        "format": 1,
        "dtype": "float16",
        "inputs": {"x": x},
        "layers": [*layers, LOSS],
        "training": {"loss": "loss"},
        "plan": {"implementation": implementation},
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.yaml").write_text(json.dumps(model))
        line = [str(TILESIM), "run", f"{folder}/model.yaml", "--json", "--out", f"{folder}/out", *sys.argv[1:]]
        done = subprocess.run(line, capture_output=True, text=True, check=False)
    if not done.stdout:
        sys.exit(done.stderr)
    report = json.loads(done.stdout)
    memory = report["memory"]
    code = sum(memory["fullest_step_bytes"][category] for category in CODE) / report["tiles_per_chip"]
    cycles = sum(layer["cycles"] for layer in report["layers"] if layer["name"] != "loss")
    return [f"{memory['peak_tile_bytes'] / 1024:,.1f}", f"{code / 1024:,.1f}", f"{cycles:,}"]


def main() -> None:
    print("| op | peak KiB | fused | generic | code KiB | fused | generic | cycles | fused | generic |")
    print("|---|" + "--:|" * 9)
    for name, x, layers in ROWS:
        groups = zip(*(measure(x, layers, implementation) for implementation in IMPLEMENTATIONS), strict=True)
        print(f"| {name} | {' | '.join(cell for group in groups for cell in group)} |")


if __name__ == "__main__":
    main()
