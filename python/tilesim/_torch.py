"""A torch.nn.Module as an ONNX file, by tracing it on its example inputs."""

import importlib
import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ._core import InputError


def _map_tensors(value: Any, name: str, change: Callable[[str, Any], object]) -> Any:
    """Reaches into tuples, lists and dicts, and names each tensor after its place. Other values stay."""
    if hasattr(value, "__array__"):
        return change(name, value)
    if isinstance(value, Mapping):
        return {key: _map_tensors(item, f"{name}_{key}" if name else key, change) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [_map_tensors(item, f"{name}_{place}", change) for place, item in enumerate(value)]
        return getattr(value, "_make", type(value))(items)
    return value


def _tensors_in(value: Any, name: str) -> dict[str, Any]:
    tensors: dict[str, Any] = {}
    _map_tensors(value, name, tensors.__setitem__)
    return tensors


def _outputs_in(result: Any) -> dict[str, Any]:
    return _tensors_in(result, "" if isinstance(result, Mapping) else "output")


def _parameter_names(module: Any, count: int) -> list[str]:
    parameters = inspect.signature(module.forward).parameters.values() if inspect.ismethod(module.forward) else []
    names = [parameter.name for parameter in parameters if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD]
    return names[:count] + [f"input_{place}" for place in range(len(names), count)]


@contextmanager
def _evaluating(torch: Any, module: Any) -> Iterator[None]:
    modes = [(part, part.training) for part in module.modules()]
    has_fast_path = torch.backends.mha.get_fastpath_enabled()
    module.eval()
    torch.backends.mha.set_fastpath_enabled(False)  # It makes a transformer's layer one op, which ONNX lacks.
    try:
        with torch.no_grad():
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(has_fast_path)
        for part, training in modes:
            part.training = training


def _with_forward(torch: Any, module: Any, forward: Callable[..., Mapping[str, Any]]) -> Any:
    """A module with the same weights under the same names. TorchScript cannot be traced through one."""
    if isinstance(module, torch.jit.ScriptModule):
        return module

    def flat_forward(*tensors: Any) -> tuple[Any, ...]:
        torch._C._jit_set_onnx_log_enabled(False)  # The exporter turns this on, and prints the graph if it fails.
        return tuple(forward(*tensors).values())

    flat = torch.nn.Module()
    flat._modules, flat._parameters, flat._buffers = module._modules, module._parameters, module._buffers
    flat.forward = flat_forward
    return flat


def export_module(
    module: Any, positional: Sequence[Any], keywords: Mapping[str, Any], path: str, open_batch: bool
) -> dict[str, Any]:
    """Returns the examples that the graph reads, by the names of its inputs."""
    torch, onnx = importlib.import_module("torch"), importlib.import_module("onnx")
    names = _parameter_names(module, len(positional))
    arguments = {**dict(zip(names, positional, strict=True)), **keywords}
    examples = _tensors_in(arguments, "")

    # The tracer would make inputs of numbers and flags too, so it sees only the tensors.
    def outputs_for(*tensors: Any) -> dict[str, Any]:
        given = dict(zip(examples, tensors, strict=True))
        filled = _map_tensors(arguments, "", lambda name, _: given[name])
        return _outputs_in(module(*[filled.pop(name) for name in names], **filled))

    with _evaluating(torch, module), warnings.catch_warnings():
        # It warns of what it takes as constant, and all shapes are constant here.
        warnings.simplefilter("ignore")
        try:
            tensors = tuple(torch.as_tensor(example).clone() for example in examples.values())
            torch.onnx.export(
                _with_forward(torch, module, outputs_for),
                tensors,
                path,
                dynamo=False,
                input_names=list(examples),
                output_names=list(outputs_for(*[tensor.clone() for tensor in tensors])),
                dynamic_axes={name: {0: "batch"} for name, value in examples.items() if open_batch and value.ndim},
                do_constant_folding=False,  # It would rename the weights.
            )
        except Exception as error:
            raise InputError(f"PyTorch cannot trace {type(module).__name__} on these inputs: {error}") from error
    read = {value.name for value in onnx.load(path, load_external_data=False).graph.input}
    return {name: example for name, example in examples.items() if name in read}
