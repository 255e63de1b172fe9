#!/usr/bin/python3
"""Use what was written for the first release with today's installation.

usage: check.py BUILD_FOLDER

The sources, headers and files here are copies from commit e8a1d2e, and must not be edited.
`trained/` is written to that commit's formats, with invented figures.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
FILES = HERE / "files"
TRAINED = HERE / "trained"


def call(*words: str | Path) -> str:
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout


def tilesim(*words: str | Path, program: str = "prefix/bin/tilesim") -> dict[str, Any]:
    return dict(json.loads(call(program, *words, "--json")))


def build(name: str) -> None:
    call("cmake", "-S", HERE / name, "-B", name, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={Path('prefix').resolve()}")
    subprocess.run(["cmake", "--build", name], check=True)


def keys(value: object, path: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from keys(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from keys(item, path)


def check_main_memory() -> None:
    build("main-memory")
    run = ("run", FILES / "mnist-mlp.yaml", "--arch", FILES / "hexagon-v75.yaml", "--fetch", "logits")
    plain = tilesim(*run, "--out", "bus")
    refreshing = tilesim(*run, "--out", "dram", program="main-memory/refreshing_dram")
    assert refreshing["cycles"]["dma"] != plain["cycles"]["dma"]
    np.testing.assert_array_equal(np.load("dram/value-logits.npy"), np.load("bus/value-logits.npy"))


def check_op_package() -> None:
    build("op-package")
    run = ("run", HERE / "op-package/gated.yaml", "--arch", "hexagon-v73", "--fetch", "down")
    tilesim(*run, "--out", "plain")
    for name in ("as_released", "rebuilt"):
        report = tilesim(*run, "--op-package", f"op-package/lib{name}.so", "--out", name)
        assert "Example" in [rewrite["origin"] for rewrite in report["decisions"]["rewrites"]]
        np.testing.assert_allclose(np.load(f"{name}/value-down.npy"), np.load("plain/value-down.npy"), atol=1e-4)


def check_files() -> None:
    runs = {
        "resnet18": "hexagon-v75",
        "lstm-lm": "ipu-mk2",
        "moe": "ipu-mk2",
        "llama-8b": "tpu-v5e",
    }
    reports = {
        model: tilesim("run", FILES / f"{model}.yaml", "--arch", FILES / f"{arch}.yaml") for model, arch in runs.items()
    }
    # torchvision's 11,689,512 and the moving statistics of 4,800 channels; Llama 3 8B's published count.
    assert reports["resnet18"]["parameters"] == 11_689_512 + 2 * 4_800
    assert reports["llama-8b"]["parameters"] == 8_030_261_248
    assert reports["moe"]["chips"] == 8

    tilesim("sweep", FILES / "tiles-or-memory.yaml", "--out", "sweep")
    assert len(Path("sweep/results.csv").read_text().splitlines()) == 1 + 5 * 5

    measurements = FILES / "mk1-reduce.json"
    (measured,) = tilesim("validate", measurements)["sets"]
    assert len(measured["rows"]) == len(json.loads(measurements.read_text())["rows"])


def check_output_folder() -> None:
    np.save("x.npy", np.array([[1, 10]], np.float32))
    run = ("run", TRAINED / "model.yaml", "--weights", TRAINED, "--feed", "x=x.npy", "--fetch", "y")
    report = tilesim(*run, "--out", "today")
    np.testing.assert_array_equal(np.load("today/value-y.npy"), [[1 + 30 + 0.5, 2 + 40 - 0.5]])

    lost = set(keys(json.loads((TRAINED / "report.json").read_text()))) - set(keys(report))
    assert not lost, f"report.json has lost {lost}"
    totals = {row["name"]: (row["a"], row["b"]) for row in tilesim("compare", TRAINED, "today")["totals"]}
    assert totals["cycles.total"] == (1000, report["cycles"]["total"])


def main() -> None:
    build_folder = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as work, chdir(work):
        call("cmake", "--install", build_folder, "--prefix", Path("prefix").resolve())
        check_output_folder()
        check_files()
        check_main_memory()
        check_op_package()


if __name__ == "__main__":
    main()
