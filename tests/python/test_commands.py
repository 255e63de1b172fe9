"""Each function gives the figures of its command, and leaves no other trace."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy
import pandas
import pytest

import tilesim
from support import DENSE, FEW_TILES, ROOT, W, X, command, command_json, files_in

LLAMA = ROOT / "tests/frontends/huggingface/cases/llama_yarn"


def test_run(unasked):
    report = tilesim.run("resnet18", arch="ipu-bow", set={"model.batch": 2}, trace_tiles=[0, 5], advise=True)
    assert unasked() == []
    words = "run resnet18 --arch ipu-bow --set model.batch=2 --trace-tiles 0,5 --advise".split()
    expected = command_json(*words, "--out", "theirs")
    assert dict(report) == expected
    assert (report.fits, report.seconds, report.cycles) == (True, expected["seconds"], expected["cycles"]["total"])
    assert report.samples_per_second == expected["samples_per_second"]
    assert command(*words).stdout.startswith(repr(report))

    report.write("ours")
    assert files_in("ours") == files_in("theirs")
    pandas.testing.assert_frame_equal(report.tiles, pandas.read_csv("theirs/tiles.csv"))
    layers = pandas.read_csv("theirs/layers.csv", keep_default_na=False)
    pandas.testing.assert_frame_equal(report.layers, layers, check_like=True)


def test_out_writes_the_folder_and_vcd_needs_none(unasked):
    report = tilesim.run(DENSE, set=FEW_TILES, vcd=True)
    assert b"$timescale" in report.files["trace.vcd"]
    assert unasked() == []
    tilesim.run(DENSE, set=FEW_TILES, vcd=True, out=Path("out"))
    assert files_in("out").items() >= report.files.items()


def test_write_keeps_the_users_files():
    Path("report.json").write_text("mine")
    with pytest.raises(tilesim.InputError, match="was not written by tilesim"):
        tilesim.run(DENSE).write(".")
    assert Path("report.json").read_text() == "mine"


def test_a_model_that_does_not_fit_gives_a_report(unasked):
    report = tilesim.run("resnet18", set={**FEW_TILES, "plan.placement": "tcm"})
    assert unasked() == []
    done = command("run", "resnet18", "--set", "arch.tiles.count=16", "--set", "plan.placement=tcm", "--json")
    assert (report.fits, done.returncode) == (False, 3)
    assert dict(report) == json.loads(done.stdout)
    assert report.messages[-1] in done.stderr


def test_largest():
    report = tilesim.run("mnist-mlp", set={**FEW_TILES, "plan.placement": "tcm"}, largest="model.batch")
    words = "run mnist-mlp --set arch.tiles.count=16 --set plan.placement=tcm --largest model.batch".split()
    assert dict(report) == command_json(*words)


def test_values_and_gradients(unasked):
    model = {**DENSE, "layers": [*DENSE["layers"], {"name": "sum", "op": "reduce_sum"}]}
    report = tilesim.run(model, set=FEW_TILES, feed={"x": X, "y/kernel": W}, fetch="y", loss="sum", grad=["y/kernel"])
    assert unasked() == []
    assert report.values["y"].dtype == numpy.float32
    numpy.testing.assert_array_equal(report.values["y"], X @ W)
    numpy.testing.assert_array_equal(report.gradients["y/kernel"], X.T @ numpy.ones((4, 2)))
    numpy.testing.assert_array_equal(pickle.loads(pickle.dumps(report)).values["y"], X @ W)


@pytest.mark.parametrize(
    "form",
    [numpy.asfortranarray(X), X.astype(">f4"), X.astype("f2"), X.astype("u1"), X > 4, X[::-1], X.tolist()],
)
def test_arrays_convert_as_feeds_do(form):
    report = tilesim.run(DENSE, set=FEW_TILES, feed={"x": form}, const={"y/kernel": W}, fetch=["y"])
    numpy.testing.assert_array_equal(report.values["y"], numpy.asarray(form) @ W)


def test_inspect(unasked):
    inspection = tilesim.inspect("mnist-mlp", set={"model.units": 10})
    assert unasked() == []
    assert dict(inspection) == command_json("inspect", "mnist-mlp", "--set", "model.units=10")
    assert inspection.parameters == inspection.layers["parameters"].sum() == 785 * 10 + 11 * 10


def test_compare(unasked):
    a, b = (tilesim.run(DENSE, set=FEW_TILES, feed={"x": X, "y/kernel": scale * W}, fetch="y") for scale in (1, 3))
    comparison = tilesim.compare(a, b)
    assert unasked() == []
    assert comparison["values"][0]["relative_error"] == pytest.approx(2)
    a.write("a")
    b.write("b")
    expected = command_json("compare", "a", "b")
    assert dict(tilesim.compare("a", Path("b"))) == expected
    for table in ("totals", "memory", "layers"):
        assert getattr(comparison, table).equals(pandas.DataFrame(expected[table]))


def test_sweep(unasked):
    vary = {"arch.tiles.count": range(8, 25, 8), "arch.memory.tcm.size": ["256 KiB", "1 MiB"]}
    points = tilesim.sweep("mnist-mlp", vary=vary, set={"model.batch": 8}).points
    assert unasked() == []
    Path("grid.yaml").write_text(
        "{format: 1, model: mnist-mlp, vary: {arch.tiles.count: [8, 16, 24], arch.memory.tcm.size: [256 KiB, 1 MiB]}}"
    )
    expected = command_json("sweep", "grid.yaml", "--set", "model.batch=8", "--out", "theirs")
    table = pandas.read_csv("theirs/results.csv")
    columns = ["arch.tiles.count", "arch.memory.tcm.size", "status", "cycles", "samples_per_second"]
    pandas.testing.assert_frame_equal(points[columns], table[columns], check_dtype=False)

    again = tilesim.sweep("grid.yaml", set={"model.batch": 8}, out="theirs")
    assert dict(again) == expected
    assert again.messages == ["0 of 6 points to run"]


def test_sweep_of_dicts():
    small = {"extends": "ipu-mk1", "tiles": {"count": 8}}
    models = [DENSE, {"model": "mnist-mlp", "name": "mlp"}]
    points = tilesim.sweep({"arch": small, "models": models, "vary": {"model.batch": [2, 4]}}).points
    runs = [tilesim.run(model, arch=small, set={"model.batch": n}) for model in (DENSE, "mnist-mlp") for n in (2, 4)]
    assert list(points["cycles"]) == [report.cycles for report in runs]
    assert list(points["model"]) == ["<model>.yaml"] * 2 + ["mlp"] * 2
    assert runs[0]["tiles_per_chip"] == 8


def test_plan(unasked):
    plans = tilesim.plan("mnist-mlp", arch="tpu-v4", chips=2, global_batch=64)
    assert unasked() == []
    assert dict(plans) == command_json("plan", "mnist-mlp", "--arch", "tpu-v4", "--chips", 2, "--global-batch", 64)
    assert plans.candidates["seconds"][0] == tilesim.run("mnist-mlp", arch="tpu-v4", set=plans.best["set"]).seconds

    none = tilesim.plan("mnist-mlp", arch="tpu-v4", chips=1, global_batch=64, max_seconds=1e-9)
    assert (none.fits, none.best, len(none.candidates)) == (False, None, 0)


def test_generate(unasked):
    model = LLAMA / "model"
    timed = tilesim.generate(model, arch="tpu-v4", prompt=8, new=4)
    chosen = tilesim.generate(model, arch="tpu-v4", feed={"input_ids": numpy.load(LLAMA / "prompt.npy")}, new=8)
    assert unasked() == []
    assert dict(timed) == command_json("generate", model, "--arch", "tpu-v4", "--prompt", 8, "--new", 4)
    assert chosen.tokens == json.loads((LLAMA / "case.json").read_text())["generate"]["tokens"]


def test_train(unasked):
    data = {"image": numpy.eye(10, 784), "labels": numpy.arange(10)}
    report = tilesim.train("mnist-mlp", set=FEW_TILES, data=data, test_data=data, batch=10, steps=20, learning_rate=0.1)
    trained = tilesim.run(
        "mnist-mlp", set={**FEW_TILES, "model.batch": 10}, weights=report, feed=data, fetch="logits"
    ).values["logits"]
    assert unasked() == []
    assert report.accuracy == 1
    assert list(trained.argmax(1)) == list(range(10))
    assert report.weights["hidden/kernel"].shape == (784, 128)

    words = "train mnist-mlp --set arch.tiles.count=16 --batch 10 --steps 20 --learning-rate 0.1".split()
    for name, rows in data.items():
        numpy.save(name, rows)
        words += ["--data", f"{name}={name}.npy", "--test-data", f"{name}={name}.npy"]
    assert dict(report) == command_json(*words)


def test_validate(unasked):
    validation = tilesim.validate("mk1-links")
    row = {"id": "too fast", "arch": "ipu-mk2", "model": DENSE, "cycles": 1}
    missed = tilesim.validate({"provenance": "hardware", "source": "a test", "bound_percent": 50, "rows": [row]})
    assert unasked() == []
    expected = command_json("validate", "mk1-links")
    assert dict(validation) == expected
    assert list(validation.rows["predicted"]) == [row["predicted"] for row in expected["sets"][0]["rows"]]
    assert (validation.passed, missed.passed) == (True, False)
    assert "past its bound" in missed.messages[-1]


@pytest.mark.parametrize("name", ["run", "inspect", "compare", "sweep", "plan", "generate", "train", "validate"])
def test_every_option_is_a_keyword(name):
    lines = command(name, "--help").stdout.splitlines()
    options = {line.split()[0][2:].replace("-", "_") for line in lines if line.startswith("  --")}
    assert options - set(getattr(tilesim, name).__annotations__) == {"json"}


def test_a_run_imports_no_other_package():
    script = "import sys, tilesim; tilesim.run('mnist-mlp').seconds; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pandas", "torch", "keras", "onnx", "IPython"} & set(modules)
    assert command("--version").stdout.split() == ["tilesim", tilesim.__version__]
