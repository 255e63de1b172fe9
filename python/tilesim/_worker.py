"""The library works on a thread of its own, so that the caller's can take Ctrl-C and show progress."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from . import _core
from ._notebook import NotebookBar

Progress = Callable[[str, float], object]
_T = TypeVar("_T")

_POLL_SECONDS = 0.1

# The module has a lock too, but Ctrl-C cannot end a wait for that one.
turn = threading.RLock()


def interruptibly(work: Callable[[_core.Control], _T], progress: Progress | None = None) -> _T:
    """An exception in the waiting thread stops the work, and passes once that has ended."""
    control = _core.Control()
    future: Future[_T] = Future()

    def fulfil() -> None:
        try:
            future.set_result(work(control))
        except Exception as error:
            future.set_exception(error)

    with turn, NotebookBar() as bar:
        worker = threading.Thread(target=fulfil, name="tilesim", daemon=False)
        try:
            worker.start()
            while not wait([future], _POLL_SECONDS).done:
                (progress or bar.show)(*control.progress())
        finally:
            control.stop()
            if worker.is_alive():
                worker.join()
    return future.result()


def in_turn(function: Callable[..., _T], *arguments: object) -> _T:
    """For a function that does not stop half-way."""
    return interruptibly(lambda _: function(*arguments))
