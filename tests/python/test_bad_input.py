from pathlib import Path

import numpy
import pytest

import tilesim
from support import DENSE, X, command


@pytest.mark.parametrize(
    ("model", "keywords", "options"),
    [
        ("resnet5", {}, []),
        ("missing.onnx", {}, []),
        ("resnet18", {"arch": "ipu-mk9"}, ["--arch", "ipu-mk9"]),
        ("resnet18", {"set": {"model.bach": 2}}, ["--set", "model.bach=2"]),
        ("resnet18", {"seed": -1}, ["--seed", "-1"]),
        ("mnist-mlp", {"fetch": "logit"}, ["--fetch", "logit"]),
    ],
)
def test_the_error_carries_the_commands_message(model, keywords, options, unasked):
    with pytest.raises(tilesim.InputError) as error:
        tilesim.run(model, **keywords)
    assert unasked() == []
    assert command("run", model, *options).stderr == f"tilesim: {error.value}\n"


@pytest.mark.parametrize(
    ("model", "keywords", "message"),
    [
        (DENSE, {"feed": {"x": X.T}}, r"'x'.*\[3, 4\].*\[4, 3\]"),
        (DENSE, {"feed": {"x": X.astype(complex)}}, "<x>.*not supported"),
        (DENSE, {"feed": {"x": numpy.full((4, 3), 2**40)}}, "<x>.*does not fit in int32"),
        (DENSE, {"feed": {"x": None}}, "feed 'x': is not an array"),
        (DENSE, {"feed": [X]}, "feed: expected a dict"),
        (DENSE, {"set": {"model.batch": object()}}, "model.batch: .*object"),
        (DENSE, {"arch": 2}, "arch: expected a name"),
        (DENSE, {"inputs": (X,)}, "give a dict"),
        ({**DENSE, "layers": [{"op": "dens"}]}, {}, "<model>.*dens"),
        (42, {}, "is no model"),
        ("resnet18\0.yaml", {}, "null character"),
        ("--help", {}, "unknown bundled model"),
        ("\udcff.onnx", {}, "cannot read"),
    ],
)
def test_bad_values_are_named(model, keywords, message, unasked):
    with pytest.raises(tilesim.InputError, match=message):
        tilesim.run(model, **keywords)
    assert unasked() == []


def test_a_name_that_looks_like_an_option_stays_a_name():
    model = {**DENSE, "layers": [{"name": "--json", "op": "relu"}]}
    numpy.testing.assert_array_equal(tilesim.run(model, feed={"x": X}, fetch="--json").values["--json"], X)


def test_a_dict_extends_a_file_in_the_current_folder():
    Path("model.yaml").write_text("{format: 1, extends: mnist-mlp}")
    assert tilesim.inspect({"extends": "model.yaml", "params": {"units": 1}}).parameters == 785 + 2 * 10


def test_slurm_needs_files():
    with pytest.raises(tilesim.InputError, match="as files"):
        tilesim.sweep(DENSE, vary={"model.batch": [1]}, slurm=True, out="out")
