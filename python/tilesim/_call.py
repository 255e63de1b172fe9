"""One call of a command: its words, and the files that it reads from memory."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from typing import Any

from . import _core
from ._core import InputError
from ._encoding import Document, Path, is_path, to_document, to_npy, to_text, to_word
from ._results import Outcome, Result
from ._worker import Progress, interruptibly


def listed(values: Any) -> list[Any]:
    """None, one, or several."""
    if values is None:
        return []
    return [values] if isinstance(values, str | Mapping) or not isinstance(values, Iterable) else list(values)


def named(values: Mapping[str, Any] | None, option: str) -> dict[str, Any]:
    if values is not None and not isinstance(values, Mapping):
        raise InputError(f"{option}: expected a dict from names to values, and got {type(values).__name__}")
    return dict(values or {})


class Call:
    def __init__(self) -> None:
        self.files: dict[bytes, bytes] = {}
        self._options: list[str] = []
        self._scratch_folders: list[tempfile.TemporaryDirectory[str]] = []

    def __enter__(self) -> "Call":
        return self

    def __exit__(self, *_: object) -> None:
        for folder in self._scratch_folders:
            folder.cleanup()

    def scratch(self) -> str:
        """A new folder, for what must be on a disk. It goes when the call ends."""
        self._scratch_folders.append(tempfile.TemporaryDirectory(prefix="tilesim-"))
        return self._scratch_folders[-1].name

    def reads_only_files(self) -> bool:
        """Whether another machine could find all that the call has been given so far."""
        return not self.files and not self._scratch_folders

    def hold(self, name: str, extension: str, content: bytes) -> str:
        """Returns the path under which the command finds it, and which its messages give."""
        path, copy = f"<{name}>{extension}", 1
        while to_word(path) in self.files:
            copy += 1
            path = f"<{name} {copy}>{extension}"
        self.files[to_word(path)] = content
        return path

    def document(self, name: str, value: Path | Document) -> str:
        if isinstance(value, Mapping):
            return self.hold(name, ".yaml", to_document(value, name))
        if not is_path(value):
            raise InputError(f"{name}: expected a name, a path or a dict, and got {type(value).__name__}")
        return os.fspath(value)

    def folder(self, name: str, value: Path | Result) -> str:
        if not isinstance(value, Result):
            return to_text(value, name)
        self.files.update({to_word(f"<{name}>/{file}"): content for file, content in value.files.items()})
        return f"<{name}>"

    def options(self, **values: object) -> None:
        """None leaves an option out."""
        for name, value in values.items():
            if value is not None:
                self._options += [f"--{name.replace('_', '-')}", to_text(value, name)]

    def switches(self, **values: bool) -> None:
        self._options += [f"--{name.replace('_', '-')}" for name, value in values.items() if value]

    def repeated(self, **values: object) -> None:
        for name, several in values.items():
            for value in listed(several):
                self.options(**{name: value})

    def bindings(self, **values: Mapping[str, object] | None) -> None:
        for option, pairs in values.items():
            self.repeated(**{option: [f"{key}={to_text(value, key)}" for key, value in named(pairs, option).items()]})

    def arrays(self, **values: Mapping[str, object] | None) -> None:
        for option, arrays in values.items():
            paths = {
                name: array if is_path(array) else self.hold(name, ".npy", to_npy(array, f"{option} '{name}'"))
                for name, array in named(arrays, option).items()
            }
            self.bindings(**{option: paths})

    def machine(self, arch: Path | Document | None, settings: Mapping[str, object] | None) -> None:
        self.options(arch=None if arch is None else self.document("arch", arch))
        self.bindings(set=settings)

    def shapes(self, shapes: Mapping[str, object] | None) -> None:
        self.bindings(shape={name: "x".join(map(str, listed(shape))) for name, shape in named(shapes, "shape").items()})

    def run(self, command: str, *operands: str, progress: Progress | None = None) -> Outcome:
        words = [to_word(word) for word in (command, *self._options, "--", *operands)]
        return Outcome(*interruptibly(lambda control: _core.call_command(words, self.files, control), progress))
