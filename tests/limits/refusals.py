#!/usr/bin/env python3
"""Go past each limit of docs/limits.md under a cap on memory, and expect a refusal that names it. Prints CPU times."""

import os
import resource
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

GIB = 2**30
HANG_SECONDS = 30


@dataclass
class Case:
    name: str
    command: str
    message: str
    # The name of each file, and its text or the size of one that holds only zeros.
    files: dict[str, str | int] = field(default_factory=dict)
    memory_cap: int = GIB // 2


def model(name: str, layers: str, message: str, *, shape: str = "4, 4", keys: str = "", options: str = "") -> Case:
    text = f"format: 1\n{keys}\ninputs: {{x: {{shape: [{shape}]}}}}\nlayers: [{layers}]\n"
    return Case(name, f"run m.yaml {options}", message, {"m.yaml": text})


def sweep(name: str, keys: str, message: str) -> Case:
    return Case(name, "sweep s.yaml", message, {"s.yaml": f"format: 1\n{keys}\n"})


def lines(pattern: str, count: int) -> str:
    return "".join(pattern.format(n=n, next=n + 1) for n in range(count))


RELU = "{op: relu}"
ALIASES = "a0: &a0 [1]\n" + lines("a{next}: &a{next} [*a{n}, *a{n}, *a{n}, *a{n}]\n", 30)
FOLDED_SHAPE = """
node { name: "ones" op: "Const"
       attr { key: "value" value { tensor { dtype: DT_INT32 tensor_shape { dim { size: 11 } } int_val: 1 } } } }
node { name: "shape" op: "Abs" input: "ones" }
node { name: "x" op: "Const" attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: 1 } } } }
node { name: "y" op: "Reshape" input: "x" input: "shape" }
"""
THOUSAND = "{from: 1, to: 1000}"

CASES = [
    Case("model file", "run m.yaml", "limit of 2 MiB", {"m.yaml": 9 * GIB}),
    Case("endless file", "run mnist-mlp --arch /dev/zero", "limit of 2 MiB"),
    Case("ONNX file", "run m.onnx", "limit of 2 GiB", {"m.onnx": 3 * GIB}),
    Case("GraphDef file", "run m.pb", "limit of 2 GiB", {"m.pb": 3 * GIB}),
    Case("Keras file", "run m.json", "limit of 16 MiB", {"m.json": GIB}),
    Case(".npy file", "run mnist-mlp --feed image=x.npy", "limit of 8 GiB", {"x.npy": 9 * GIB}),
    Case("training data", "train mnist-mlp --data image=x.idx", "2 GiB", {"x.idx": 3 * GIB}),
    Case("report", "compare report.json report.json", "limit of 256 MiB", {"report.json": GIB}),
    Case("C++ source", "migrate ops.cpp", "limit of 16 MiB", {"ops.cpp": GIB}),
    Case("nested brackets", "run m.yaml", "64 levels", {"m.yaml": "[" * 10**6}),
    Case("nested lists", "run m.yaml", "64 levels", {"m.yaml": "- " * 10**6}),
    Case("nested Keras file", "run m.json", "100 levels", {"m.json": "[" * 10**7}),
    Case("size of a config.json", "run .", "8 MiB", {"config.json": 9 * 2**20}),
    Case("nested config.json", "run .", "100 levels", {"config.json": "[" * 10**6}),
    Case("values of a config.json", "run .", "too many values",
         {"config.json": f'{{"{"k" * 9999}": [{"0," * 10**5}0]}}'}),
    Case("layers of a config.json", "run .", "1024", {"config.json": '{"model_type": "gpt2", "n_layer": 9999}'}),
    Case("size of an index of shards", "run .", "16 MiB",
         {"config.json": '{"model_type": "gpt2"}', "model.safetensors.index.json": GIB}),
    Case("nested .pbtxt", "run m.pbtxt", "100", {"m.pbtxt": "library {" * 10**6}),
    Case("nested report", "compare report.json report.json", "100 levels", {"report.json": "[" * 10**7}),
    Case("axes of a folded constant", "run m.pbtxt", "8 axes", {"m.pbtxt": FOLDED_SHAPE}),
    Case("aliases", "run m.yaml", "1000000 values", {"m.yaml": ALIASES}),
    Case("keys", "run m.yaml", "10000 keys", {"m.yaml": lines("k{n}: 1\n", 10**5)}),
    Case("key", "run m.yaml", "256 letters", {"m.yaml": "k" * 300 + ": 1"}),
    Case("extends", "run a0.yaml", "32 files",
         {f"a{n}.yaml": f"{{format: 1, extends: a{n + 1}.yaml}}" for n in range(40)}),
    model("parameters", RELU, "256", keys=f"params: {{{lines('p{n}: 1, ', 300)}}}"),
    model("parameters' values", RELU, "200000", keys="params:\n  p0: 1\n" + lines("  p{next}: [$p{n}, $p{n}]\n", 40)),
    model("expression", f"{{op: dense, units: $n{' + 1' * 10**5}}}", "400", keys="params: {n: 1}"),
    model("layer's name", f"{{op: relu, name: {'n' * 2000}}}", "1000"),
    model("repeat", f"{{repeat: 10001, layers: [{RELU}]}}", "10000"),
    model("layers", f"{{repeat: 10000, layers: [{{repeat: 10000, layers: [{RELU}]}}]}}", "100000"),
    model("expanded values", "{repeat: 10000, layers: [{op: constant, value: $v}]}", "3000000",
          keys=f"params: {{v: [{'1, ' * 5000}]}}"),
    model("blocks", "{block: b}", "16", keys="blocks: {b: {layers: [{block: b}]}}"),
    model("axes", RELU, "8 axes", shape="1, " * 9),
    model("elements", RELU, "2^44", shape="8388608, 8388608"),
    model("generic steps", "{op: lstm, units: 4, implementation: generic}", "2048", shape="1, 100000, 4"),
    replace(model("tensors", "{repeat: 1000, layers: [{op: lstm, units: 4, return_sequences: true}]}",
                  "1000000 tensors", shape="1, 2000, 4", options="--set plan.implementation=generic"),
            memory_cap=2 * GIB),
    model("tiles", RELU, "65535", options="--set arch.tiles.count=65536"),
    model("chips", RELU, "16384", options="--set arch.chips=16385"),
    model("replicas", RELU, "16384", options="--set plan.replicas=16385"),
    model("stages", RELU, "1024", options="--set plan.stages=1025"),
    model("replicas x stages", f"{{repeat: 1024, layers: [{RELU}]}}", "16384",
          options="--set plan.replicas=16384 --set plan.stages=1024"),
    model("messages", "{op: all_to_all, split_dimension: 0, concat_dimension: 0, split_count: 2048}", "messages",
          shape="2048", options="--set plan.replicas=2048"),
    model("traced tiles", RELU, "64 tiles", options="--trace-tiles 0-2000000000"),
    model("values on many chips", "{op: dense, units: 4096}", "host's memory", shape="1, 4096",
          options="--values --set plan.replicas=16384"),
    model("values past the cap", "{op: dense, units: 16384}", "host's memory", shape="1, 16384",
          options="--values --arch tpu-v5e"),
    sweep("range", "model: moe\nvary: {model.batch: {from: 1, to: 1e12}}", "100000"),
    sweep("points", f"model: moe\nvary: {{model.batch: {THOUSAND}, arch.tiles.count: {THOUSAND}}}", "100000"),
    sweep("varied keys", "model: moe\nvary:\n" + lines("  model.p{n}: {{from: 1, to: 99999}}\n", 5000), "64 keys"),
    sweep("models", f"models: [{'moe, ' * 200_000}]\nvary: {{model.batch: [1]}}", "256 models"),
]


def set_limits(case: Case) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (case.memory_cap, case.memory_cap))
    resource.setrlimit(resource.RLIMIT_CPU, (HANG_SECONDS, HANG_SECONDS))


def is_refused(case: Case, program: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in case.files.items():
            path = Path(folder, name)
            path.write_text(content if isinstance(content, str) else "")
            if isinstance(content, int):
                os.truncate(path, content)
        before = os.times()
        done = subprocess.run([program, *case.command.split()], cwd=folder, capture_output=True, text=True,
                              env={**os.environ, "TILESIM_THREADS": "1"}, preexec_fn=lambda: set_limits(case))
        after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    refused = done.returncode == 2 and case.message in done.stderr
    print(f"{seconds:5.2f} s  {case.name}" + ("" if refused else f": EXIT {done.returncode}, {done.stderr[:300]!r}"))
    return refused


if __name__ == "__main__":
    sys.exit(not all([is_refused(case, Path(sys.argv[1]).resolve()) for case in CASES]))
