"""What the functions return."""

from __future__ import annotations

import io
import json
from collections.abc import Iterable, Iterator, KeysView, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _core
from ._encoding import Path, from_npy, to_word
from ._notebook import framed
from ._worker import in_turn

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from pandas import DataFrame

_DOES_NOT_FIT = 3


class Outcome(NamedTuple):
    """The C++ library's CommandResult."""

    status: int
    json: str
    text: str
    messages: list[str]
    files: dict[str, bytes]


def _table(rows: Iterable[Mapping[str, Any]]) -> DataFrame:
    import pandas

    return pandas.DataFrame(list(rows))


def _typed(settings: Mapping[str, str]) -> dict[str, Any]:
    """Numbers and flags as such. A text such as "624 KiB" stays."""

    def parse(text: str) -> Any:
        try:
            return json.loads(text)
        except ValueError:
            return text

    return {key: parse(text) for key, text in settings.items()}


def _without(row: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in row.items() if key not in keys}


class Result:
    """Each key of the command's JSON is an item and, unless the class has one of that name, an attribute."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome = outcome

    @cached_property
    def _figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = json.loads(self.json or "{}")
        return figures

    @property
    def json(self) -> str:
        """What the command prints with --json."""
        return self._outcome.json

    @property
    def summary(self) -> str:
        """What the command prints without --json."""
        return self._outcome.text

    @property
    def messages(self) -> list[str]:
        """What the command says on standard error: notes, and why a model does not fit."""
        return self._outcome.messages

    @property
    def files(self) -> dict[str, bytes]:
        """The contents of the command's output folder, by name."""
        return self._outcome.files

    def write(self, folder: Path) -> None:
        """Writes the command's files, in place of an earlier result there."""
        if not self.files:
            raise _core.InputError(f"this {type(self).__name__} has no files to write")
        in_turn(_core.write_files, self.files, to_word(folder))

    def keys(self) -> KeysView[str]:
        return self._figures.keys()

    def get(self, key: str, default: Any = None) -> Any:
        return self._figures.get(key, default)

    def __getitem__(self, key: str) -> Any:
        return self._figures[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._figures)

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or key not in self._figures:
            raise AttributeError(f"this {type(self).__name__} has no '{key}'")
        return self._figures[key]

    def __dir__(self) -> Iterable[str]:
        return {*super().__dir__(), *self._figures}

    def __repr__(self) -> str:
        return "\n".join(part.rstrip("\n") for part in (self.summary, *self.messages) if part)

    def _repr_html_(self) -> str | None:
        page = self.files.get("report.html")
        return None if page is None else framed(page.decode(errors="replace"))


class _Fitted(Result):
    @property
    def fits(self) -> bool:
        """If not, `messages` says why, and what to try."""
        return self._outcome.status != _DOES_NOT_FIT


class Report(_Fitted):
    """Of one step: from run(), train() or a Computation."""

    @property
    def seconds(self) -> float:
        return float(self["seconds"])

    @property
    def cycles(self) -> int:
        """The total; report["cycles"] has its parts."""
        return int(self["cycles"]["total"])

    @property
    def peak_tile_bytes(self) -> int:
        return int(self["memory"]["peak_tile_bytes"])

    @cached_property
    def values(self) -> dict[str, NDArray[Any]]:
        """The fetched tensors."""
        return self._arrays(self.get("values", {}))

    @cached_property
    def gradients(self) -> dict[str, NDArray[Any]]:
        return self._arrays(self.get("gradients", {}))

    @cached_property
    def weights(self) -> dict[str, NDArray[Any]]:
        """After train()."""
        index = self.files.get("weights.json")
        return {} if index is None else self._arrays(json.loads(index)["weights"])

    @property
    def layers(self) -> DataFrame:
        """The columns of layers.csv, which itself alters a name that looks like a formula."""
        return _table(
            _without(layer, "activities", "phases")
            | {f"{part}_cycles": cycles for part, cycles in (layer["activities"] | layer["phases"]).items()}
            for layer in self["layers"]
        )

    @property
    def tiles(self) -> DataFrame:
        """The columns of tiles.csv."""
        import pandas

        return pandas.read_csv(io.BytesIO(self.files["tiles.csv"]))

    def _arrays(self, files: Mapping[str, str]) -> dict[str, NDArray[Any]]:
        return {name: from_npy(self.files[file]) for name, file in files.items()}


class Inspection(Result):
    @property
    def layers(self) -> DataFrame:
        return _table(self["layers"])


class Comparison(Result):
    """Each table has the columns name, a, b and ratio."""

    @property
    def totals(self) -> DataFrame:
        return _table(self["totals"])

    @property
    def memory(self) -> DataFrame:
        return _table(self["memory"])

    @property
    def layers(self) -> DataFrame:
        return _table(self["layers"])


class Sweep(Result):
    @property
    def points(self) -> DataFrame:
        """A row for each point, with a column for each varied key and each figure."""
        return _table(
            {"model": self["models"][point["model"]]["name"]}
            | _typed(dict(zip(self["keys"], point["values"], strict=True)))
            | {"status": point["status"]}
            | point["figures"]
            | _without(point, "model", "values", "figures")
            for point in self["points"]
        )


class Plans(_Fitted):
    @property
    def best(self) -> dict[str, Any] | None:
        """Its "set" can be passed to run(). None if no plan fits."""
        best: dict[str, Any] | None = self["best"]
        return best

    @property
    def candidates(self) -> DataFrame:
        """A row for each plan, the best first, with a column for each key that one of them sets."""
        return _table(_typed(plan["set"]) | plan for plan in self["candidates"])


class Generation(_Fitted):
    """The times of a language model's tokens."""


class Validation(Result):
    @property
    def passed(self) -> bool:
        """Whether every set keeps its bound."""
        return self._outcome.status == 0

    @property
    def rows(self) -> DataFrame:
        """Each measurement beside its prediction."""
        return _table({"set": each["name"]} | row for each in self["sets"] for row in each["rows"])
