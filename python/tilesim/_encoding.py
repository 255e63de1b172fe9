"""Python's values in the forms that the commands read, and back."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from ._core import InputError

if TYPE_CHECKING:
    from numpy.typing import NDArray

Path: TypeAlias = str | os.PathLike[str]
Document: TypeAlias = Mapping[str, Any]


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def to_word(text: Path) -> bytes:
    word = os.fsencode(text)
    if b"\0" in word:
        raise InputError(f"{text!r} holds a null character")
    return word


def _plain(value: Any) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"an object of the type {type(value).__name__} cannot be written as YAML")


def to_json(value: object, place: str) -> str:
    try:
        return json.dumps(value, default=_plain, ensure_ascii=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{place}: {error}") from None


def to_text(value: Any, place: str) -> str:
    """As one would type it after an option."""
    return os.fsdecode(value) if is_path(value) else to_json(value, place)


def to_document(document: Document, place: str) -> bytes:
    return to_json({"format": 1, **document}, place).encode(errors="surrogateescape")


def to_npy(value: Any, place: str) -> bytes:
    import numpy

    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() else value
    content = io.BytesIO()
    try:
        array = numpy.asarray(value)
        numpy.save(content, array.astype("f4") if array.dtype.name == "bfloat16" else array, allow_pickle=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{place}: is not an array of floats, integers or booleans") from error
    return content.getvalue()


def from_npy(content: bytes) -> NDArray[Any]:
    import numpy

    array: NDArray[Any] = numpy.load(io.BytesIO(content))
    return array
