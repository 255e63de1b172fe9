"""What a notebook shows."""

import html
import sys
import time
from typing import Any

_QUIET_SECONDS = 0.5


def framed(page: str) -> str:
    """The frame keeps the page's script and style apart from the notebook's."""
    return (
        '<iframe sandbox="allow-scripts" title="tilesim" style="width: 100%; height: 48em; border: 0" '
        f'srcdoc="{html.escape(page)}"></iframe>'
    )


class NotebookBar:
    """Appears only in a notebook, and only once the work has proved slow."""

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._handle: Any = None

    def __enter__(self) -> "NotebookBar":
        return self

    def __exit__(self, *_: object) -> None:
        if self._handle is not None:
            self._handle.update({"text/html": "", "text/plain": ""}, raw=True)

    def show(self, task: str, done: float) -> None:
        ipython = sys.modules.get("IPython")
        if ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
            return
        if time.monotonic() - self._start < _QUIET_SECONDS:
            return
        bundle = {
            "text/html": f'<progress value="{done}"></progress> {html.escape(task)}',
            "text/plain": f"{done:.0%} {task}",
        }
        if self._handle is None:
            self._handle = ipython.display.display(bundle, raw=True, display_id=True)
        else:
            self._handle.update(bundle, raw=True)
