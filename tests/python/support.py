import json
import subprocess
from pathlib import Path

import numpy

ROOT = Path(__file__).resolve().parents[2]
FEW_TILES = {"arch.tiles.count": 16}

# y = x W, with W of 3 x 2.
DENSE = {
    "format": 1,
    "name": "product",
    "params": {"batch": 4},
    "inputs": {"x": ["$batch", 3]},
    "layers": [{"name": "y", "op": "dense", "units": 2, "use_bias": False}],
}
X = numpy.arange(12.0).reshape(4, 3)
W = numpy.array([[1, -2], [3, 0], [0, 5]])


def command(*words):
    return subprocess.run(["tilesim", *map(str, words)], capture_output=True, text=True)


def command_json(*words):
    done = command(*words, "--json")
    assert done.returncode in (0, 3), done.stderr
    return json.loads(done.stdout)


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}
