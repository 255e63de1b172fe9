"""The C++ library's classes, with NumPy arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, overload

from . import _core
from ._call import Call, listed, named
from ._core import InputError
from ._encoding import Document, Path, from_npy, to_npy, to_text, to_word
from ._results import Report
from ._worker import in_turn, interruptibly

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


def _array(value: ArrayLike, place: str) -> _core.Array:
    content = to_npy(value, place)
    try:
        return _core.Array(content)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _type(dtype: object) -> _core.Type:
    name = getattr(dtype, "__name__", str(dtype)).rstrip("_")
    if name not in _core.Type.__members__:
        raise InputError(f"unknown type '{name}'; the types are {', '.join(_core.Type.__members__)}")
    return _core.Type.__members__[name]


def _handles(ops: Op | Sequence[Op]) -> list[_core.Op]:
    for op in listed(ops):
        if not isinstance(op, Op):
            raise InputError(f"expected an Op, and got {type(op).__name__}; get_op_handle() gives one by its name")
    return [op._op for op in listed(ops)]


def read_array(path: Path) -> NDArray[Any]:
    """Reads a .npy or an IDX file, gzipped or not."""
    return from_npy(in_turn(_core.read_array, to_word(path)).npy())


class Op:
    """A tensor of a graph, or something to do: the variables' initialiser, or an optimiser's updates."""

    def __init__(self, op: _core.Op) -> None:
        self._op = op

    @property
    def name(self) -> str:
        return self._op.name()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(in_turn(self._op.shape))

    def fix_shape(self, shape: Sequence[int]) -> None:
        """Gives a placeholder's open dimensions their sizes."""
        in_turn(self._op.fix_shape, shape)

    def _binary(self, type: str, other: Op) -> Op:
        return Graph(self._op.graph()).op(type, [self, other])

    def __add__(self, other: Op) -> Op:
        return self._binary("AddV2", other)

    def __sub__(self, other: Op) -> Op:
        return self._binary("Sub", other)

    def __mul__(self, other: Op) -> Op:
        return self._binary("Mul", other)

    def __truediv__(self, other: Op) -> Op:
        return self._binary("RealDiv", other)

    def __matmul__(self, other: Op) -> Op:
        return self._binary("BatchMatMulV2", other)

    def __repr__(self) -> str:
        return f"<tilesim.Op {self.name!r}>"


class Graph:
    """A graph of TensorFlow's ops. A type is float32, float16, bfloat16, int32 or bool: its name, or NumPy's."""

    def __init__(self, graph: _core.Graph | None = None) -> None:
        self._graph = graph or _core.Graph()

    def placeholder(self, name: str, shape: Sequence[int], dtype: object = "float32") -> Op:
        return Op(in_turn(self._graph.placeholder, name, shape, _type(dtype)))

    def constant(self, value: ArrayLike, dtype: object = "float32") -> Op:
        return Op(in_turn(self._graph.constant, _array(value, "the constant"), _type(dtype)))

    def variable(self, name: str, initial_value: ArrayLike, dtype: object = "float32") -> Op:
        return Op(in_turn(self._graph.variable, name, _array(initial_value, f"the variable '{name}'"), _type(dtype)))

    def op(self, type: str, inputs: Sequence[Op], attributes: Mapping[str, object] | None = None, name: str = "") -> Op:
        """Any supported op, with TensorFlow's inputs and attributes. An attribute that is a type is NumPy's."""
        converted = {key: _attribute(value) for key, value in named(attributes, "attributes").items()}
        return Op(in_turn(self._graph.op, type, _handles(inputs), converted, name))

    def initializer(self) -> Op:
        """Gives every variable that the graph has so far its initial value again."""
        return Op(in_turn(self._graph.initializer))

    def get_op_handle(self, name: str) -> Op:
        """By the framework's name; "NAME:1" is a node's second output."""
        return Op(in_turn(self._graph.get_op_handle, name))


def _attribute(value: Any) -> object:
    if isinstance(value, type) or hasattr(value, "kind"):
        return _type(value)
    return value.tolist() if hasattr(value, "tolist") else value


class Importer:
    """Each import replaces the one before; handles on that stay valid."""

    def __init__(self) -> None:
        self._importer = _core.Importer()

    def import_graph_def(self, graph_def: Any) -> None:
        """A tf.GraphDef, or its bytes."""
        if not isinstance(graph_def, bytes) and not hasattr(graph_def, "SerializeToString"):
            raise InputError(f"expected a GraphDef or its bytes, and got {type(graph_def).__name__}")
        content = graph_def if isinstance(graph_def, bytes) else graph_def.SerializeToString()
        in_turn(self._importer.import_graph_def, content)

    def import_protobuf(self, path: Path) -> None:
        """A GraphDef's file: binary, text (.pbtxt), or a summary writer's events."""
        in_turn(self._importer.import_protobuf, to_word(path))

    def import_onnx(self, path: Path) -> None:
        in_turn(self._importer.import_onnx, to_word(path))

    @overload
    def get_op_handle(self, names: str) -> Op: ...

    @overload
    def get_op_handle(self, names: list[str] | tuple[str, ...]) -> list[Op]: ...

    def get_op_handle(self, names: str | Sequence[str]) -> Op | list[Op]:
        graph = self.graph()
        return graph.get_op_handle(names) if isinstance(names, str) else [graph.get_op_handle(name) for name in names]

    def unimplemented_ops(self) -> list[str]:
        """The op types in the graph that are not supported. They matter only if a computation needs them."""
        return in_turn(self._importer.unimplemented_ops)

    def graph(self) -> Graph:
        return Graph(in_turn(self._importer.graph))


class SgdOptimizer:
    def __init__(self, learning_rate: float) -> None:
        self._optimizer = _core.SgdOptimizer(learning_rate)

    def minimize(self, cost: Op) -> Op:
        """As a computation's result, takes one step on every variable that the scalar `cost` depends on."""
        return Op(self._optimizer.minimize(*_handles(cost)))


class _CallReport(Report):
    """Made as it is read, since a training loop reads few of its reports."""

    def __init__(self, report: _core.Report) -> None:
        self._report = report

    @cached_property
    def json(self) -> str:
        return self._report.json()

    @property
    def summary(self) -> str:
        return self._report.summary()

    @property
    def messages(self) -> list[str]:
        return list(self["notes"])

    @cached_property
    def files(self) -> dict[str, bytes]:
        return in_turn(self._report.files)

    @property
    def fits(self) -> bool:
        return bool(self["memory"]["fits"])


class Results(NamedTuple):
    # One for each declared result. That of an initialiser or of updates is None, as are all without values.
    values: list[NDArray[Any] | None]
    report: Report


class Computation:
    def __init__(self, computation: _core.Computation, parameters: Sequence[str]) -> None:
        self._computation = computation
        self._places = {at: f"the argument for '{name}'" for at, name in enumerate(parameters)}

    def call(self, arguments: Sequence[ArrayLike]) -> Results:
        """Takes an array for each declared parameter. Ctrl-C lets the step finish, so the variables stay whole."""
        arrays = [_array(value, self._places.get(at, "an argument")) for at, value in enumerate(arguments)]
        values, report = in_turn(self._computation.call, arrays)
        return Results([from_npy(value.npy()) if value.is_tensor() else None for value in values], _CallReport(report))

    def __call__(self, *arguments: ArrayLike) -> Results:
        return self.call(arguments)


class Transformer:
    """Declare every computation, then initialize(), then call them. They share their variables."""

    def __init__(
        self,
        arch: Path | Document = "ipu-mk2",
        set: Mapping[str, object] | None = None,
        values: bool = True,
        seed: int = 0,
    ) -> None:
        if not 0 <= seed < 2**64:
            raise InputError(f"seed: must be from 0 to 2^64 - 1, and is {seed}")
        call = Call()
        path = to_word(call.document("arch", arch))
        settings = {key: to_text(value, key) for key, value in named(set, "set").items()}
        self._transformer = in_turn(_core.Transformer, path, settings, values, seed, call.files)

    def computation(self, results: Op | Sequence[Op], *parameters: Op | Sequence[Op]) -> Computation:
        placeholders = [handle for several in parameters for handle in _handles(several)]
        computation = in_turn(self._transformer.computation, _handles(results), placeholders)
        return Computation(computation, [placeholder.name() for placeholder in placeholders])

    def initialize(self) -> None:
        """Compiles the computations, and gives the variables their initial values."""
        interruptibly(self._transformer.initialize)

    def save_weights(self, folder: Path) -> None:
        """Writes the variables as train() does, for `weights` and `tilesim export`."""
        in_turn(self._transformer.save_weights, to_word(folder))
