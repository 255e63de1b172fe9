#!/usr/bin/python3
"""Check that ResNet-50 as a QDQ file takes, within 10%, the cycles of the float file under plan.dtype=int8.

The conversions stand where ONNX Runtime's quantiser puts them, so the file also rounds the operands of each sum.
Needs Debian's python3-onnx.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy
import onnx
from onnx import helper, numpy_helper

ROOT = Path(__file__).resolve().parent.parent
FLOAT_FILE = ROOT / "configs/measurements/models/ipu_resnet50.onnx"


def with_conversions(model: Any) -> Any:  # noqa: ANN401
    graph = model.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    before_relu = {node.input[0] for node in graph.node if node.op_type == "Relu"}
    constants: dict[str, Any] = {"scale": numpy.float32(0.05), "zero": numpy.uint8(128)}
    nodes = []
    converted: dict[str, str] = {}

    def convert(name: str) -> None:
        nodes.append(helper.make_node("QuantizeLinear", [name, "scale", "zero"], [f"{name}/codes"]))
        nodes.append(helper.make_node("DequantizeLinear", [f"{name}/codes", "scale", "zero"], [f"{name}/real"]))
        converted[name] = f"{name}/real"

    convert(graph.input[0].name)
    for node in graph.node:
        if node.op_type in ("Conv", "Gemm"):
            name = node.input[1]
            shape = list(stored.pop(name).dims)
            constants[f"{name}/codes"] = numpy.zeros(shape, numpy.int8)
            constants[f"{name}/scales"] = numpy.full(shape[0], 0.01, numpy.float32)
            nodes.append(helper.make_node("DequantizeLinear", [f"{name}/codes", f"{name}/scales"], [name], axis=0))
        node.input[:] = [converted.get(name, name) for name in node.input]
        nodes.append(node)
        if node.output[0] not in before_relu and node.output[0] != graph.output[0].name:
            convert(node.output[0])
    tensors = [numpy_helper.from_array(numpy.asarray(value), name) for name, value in constants.items()]
    quantised = helper.make_graph(nodes, graph.name, graph.input, graph.output, [*stored.values(), *tensors])
    return helper.make_model(quantised, opset_imports=model.opset_import)


def cycles(file: Path, folder: str, *options: str) -> int:
    line = [str(ROOT / "build/tilesim"), "run", str(file), "--arch", "hexagon-v75", "--set", "model.batch=1", *options]
    done = subprocess.run([*line, "--json", "--out", f"{folder}/out"], stdout=subprocess.PIPE, check=True)
    return int(json.loads(done.stdout)["cycles"]["total"])


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "qdq.onnx")
        file.write_bytes(with_conversions(onnx.load(str(FLOAT_FILE), load_external_data=False)).SerializeToString())
        of_file, of_plan = cycles(file, folder), cycles(FLOAT_FILE, folder, "--set", "plan.dtype=int8")
    print(f"ResNet-50 takes {of_file} cycles as a QDQ file, and {of_plan} under plan.dtype=int8")
    return int(abs(of_file / of_plan - 1) > 0.10)


if __name__ == "__main__":
    sys.exit(main())
