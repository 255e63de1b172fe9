import os
import tempfile

import pytest

os.environ.setdefault("KERAS_BACKEND", "torch")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def unasked(tmp_path, monkeypatch, capfd):
    """Gives what has been printed, and the files left in the current and the temporary folder."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return lambda: [*filter(None, capfd.readouterr()), *tmp_path.iterdir()]
