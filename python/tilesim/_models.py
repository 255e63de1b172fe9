"""Models as users hold them, made into something that a command reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from ._call import Call
from ._core import InputError
from ._encoding import is_path, to_json
from ._torch import export_module
from ._worker import turn

# The frameworks are optional, so their classes cannot be named here.
Model: TypeAlias = Any
Inputs: TypeAlias = Any


@dataclass
class Source:
    path: str
    examples: dict[str, Any] = field(default_factory=dict)  # By the inputs' names.

    def shapes(self) -> dict[str, tuple[int, ...]]:
        shapes = {name: _shape_of(example) for name, example in self.examples.items()}
        return {name: shape for name, shape in shapes.items() if shape}


def _shape_of(example: Any) -> tuple[int, ...]:
    import numpy

    return tuple(example.shape if hasattr(example, "shape") else numpy.shape(example))


def _derives_from(value: object, packages: Sequence[str], *names: str) -> bool:
    """Tells without importing the package."""
    return any(base.__name__ in names and base.__module__.split(".")[0] in packages for base in type(value).__mro__)


def _message_name(value: object) -> str:
    return str(getattr(getattr(value, "DESCRIPTOR", None), "full_name", ""))


def _in_order(inputs: Inputs) -> Sequence[Any]:
    return inputs if isinstance(inputs, tuple | list) else (inputs,)


def _by_name(inputs: Inputs, names: Sequence[str] | None) -> dict[str, Any]:
    if inputs is None or isinstance(inputs, Mapping):
        return dict(inputs or {})
    if names is None:
        raise InputError("inputs: for this kind of model, give a dict from the inputs' names to arrays")
    if len(_in_order(inputs)) != len(names):
        raise InputError(f"inputs: got {len(_in_order(inputs))}, and the model takes {len(names)}: {', '.join(names)}")
    return dict(zip(names, _in_order(inputs), strict=True))


def _from_keras(call: Call, model: Model, inputs: Inputs) -> Source:
    if not getattr(model, "inputs", None):
        raise InputError(
            f"the Keras model '{model.name}' has no graph; use a Functional model, or a Sequential one with an Input"
        )
    path = Path(call.scratch(), "model.keras")
    model.save(str(path))
    held = call.hold(model.name, ".keras", path.read_bytes())
    return Source(held, _by_name(inputs, [tensor._keras_history[0].name for tensor in model.inputs]))


def _from_torch(call: Call, module: Model, inputs: Inputs, batch_varies: bool) -> Source:
    if inputs is None:
        raise InputError("a torch.nn.Module needs example inputs, as in inputs=(torch.zeros(1, 3, 224, 224),)")
    positional, keywords = ((), inputs) if isinstance(inputs, Mapping) else (_in_order(inputs), {})
    path = Path(call.scratch(), f"{type(module).__name__}.onnx")
    with turn:  # PyTorch's exporter keeps its state in globals.
        examples = export_module(module, positional, keywords, str(path), batch_varies)
    # Past 2 GiB, the weights are files of their own, which must lie beside the model.
    is_whole = list(path.parent.iterdir()) == [path]
    return Source(call.hold(path.stem, ".onnx", path.read_bytes()) if is_whole else str(path), examples)


def _from_onnx(call: Call, model: Model, inputs: Inputs) -> Source:
    weights = {weight.name for weight in model.graph.initializer}
    names = [value.name for value in model.graph.input if value.name not in weights]
    return Source(call.hold("model", ".onnx", model.SerializeToString()), _by_name(inputs, names))


def _path_of(call: Call, model: Model) -> str:
    if _derives_from(model, ["transformers"], "PreTrainedConfig", "PretrainedConfig"):
        return call.hold(model.model_type, ".json", model.to_json_string(use_diff=False).encode())
    if _message_name(model) == "tensorflow.GraphDef":
        return call.hold("graph", ".pb", model.SerializeToString())
    if isinstance(model, Mapping) and "model_type" in model:
        return call.hold("config", ".json", to_json(model, "model").encode())
    if is_path(model) or isinstance(model, Mapping):
        return call.document("model", model)
    raise InputError(
        f"an object of the type {type(model).__name__} is no model; give a name, a path, a dict, a torch.nn.Module, "
        "a keras.Model, an onnx.ModelProto, a tf.GraphDef or a transformers configuration"
    )


def source_of(call: Call, model: Model, inputs: Inputs, batch_varies: bool) -> Source:
    """With `batch_varies`, the examples' first axis is left open, as the parameter `model.batch`."""
    # Under its PyTorch back end, a Keras model is a torch.nn.Module too.
    if _derives_from(model, ["keras", "tf_keras"], "Model"):
        return _from_keras(call, model, inputs)
    if _derives_from(model, ["torch"], "Module"):
        return _from_torch(call, model, inputs, batch_varies)
    if _message_name(model) == "onnx.ModelProto":
        return _from_onnx(call, model, inputs)
    return Source(_path_of(call, model), _by_name(inputs, None))
