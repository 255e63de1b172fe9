import struct
import subprocess
import sys
from pathlib import Path

import numpy
import pytest

import tilesim
from support import FEW_TILES, ROOT

EXAMPLES = ROOT / "examples/library"


def example(name, *arguments):
    words = [sys.executable, EXAMPLES / f"{name}.py", EXAMPLES / f"{name}.pbtxt", *arguments]
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout.splitlines()


def test_the_example_that_adds():
    assert example("add")[0].startswith("3, in ")


def test_the_mnist_example_trains_as_numpy_does():
    random = numpy.random.default_rng(0)
    images, labels = random.integers(0, 64, (128, 784), "u1"), random.integers(0, 10, 128, "u1")
    Path("images").write_bytes(struct.pack(">4I", 0x803, 128, 28, 28) + images.tobytes())
    Path("labels").write_bytes(struct.pack(">2I", 0x801, 128) + labels.tobytes())
    costs = [float(line.split()[3].rstrip(",")) for line in example("mnist", "images", "labels")]

    x, t = numpy.c_[images / 255, numpy.ones(128)], numpy.eye(10)[labels]
    weights, expected = numpy.zeros((785, 10)), []
    for _ in range(60):
        y = numpy.exp(x @ weights)
        y /= y.sum(1, keepdims=True)
        expected.append(-(t * numpy.log(y)).sum(1).mean())
        weights -= 0.1 * x.T @ (y - t) / 128
    numpy.testing.assert_allclose(costs, expected, atol=2e-4)


def test_computations_share_their_variables():
    graph = tilesim.Graph()
    x, w = graph.placeholder("x", [2]), graph.variable("w", [1, 2])
    y = x * w
    cost = graph.op("Sum", [y * y, graph.constant(0, numpy.int32)], {"keep_dims": False}, "cost")
    transformer = tilesim.Transformer(set=FEW_TILES)
    step = transformer.computation([cost, tilesim.SgdOptimizer(0.25).minimize(cost)], x)
    read = transformer.computation(y, [x])
    reset = transformer.computation(graph.initializer())
    transformer.initialize()

    values, report = step([1, 1])
    assert values == [5, None]
    assert report.fits and report.cycles == report.layers["cycles"].sum() > 0
    assert read([1, 1]).values[0].tolist() == [0.5, 1]
    transformer.save_weights("saved")
    assert numpy.load("saved/weight-w.npy").tolist() == [0.5, 1]
    assert reset().values == [None]
    assert read([1, 1]).values[0].tolist() == [1, 2]
    report.write("out")
    assert Path("out/report.json").read_text() == report.json


def test_results_have_their_types():
    graph = tilesim.Graph()
    x = graph.placeholder("x", [2, 2], "float16")
    results = [x @ x, graph.op("Cast", [x], {"DstT": numpy.int32}), graph.op("Greater", [x, x * x])]
    transformer = tilesim.Transformer({"extends": "ipu-mk2", "tiles": {"count": 4}})
    compute = transformer.computation(results, x)
    transformer.initialize()

    given = numpy.array([[0.5, 2], [3, 4]])
    (product, whole, greater), report = compute(given)
    assert (report["tiles_per_chip"], results[0].shape) == (4, (2, 2))
    assert (product.dtype, whole.dtype, greater.dtype) == (numpy.float32, numpy.int32, bool)
    assert product.tolist() == (given @ given).tolist()
    assert whole.tolist() == [[0, 2], [3, 4]]
    assert greater.tolist() == [[True, False], [False, False]]
    for wrong in (given[0], given * 1e6, given.astype(complex)):
        with pytest.raises(tilesim.InputError, match="'x'"):
            compute(wrong)


def test_misuse_is_refused():
    importer = tilesim.Importer()
    with pytest.raises(tilesim.InputError):
        importer.import_graph_def(b"\xff\xff")
    importer.import_protobuf(EXAMPLES / "add.pbtxt")
    assert importer.unimplemented_ops() == []
    with pytest.raises(tilesim.InputError, match="ad"):
        importer.get_op_handle("ad")
    with pytest.raises(tilesim.InputError, match="'axis'"):
        importer.graph().op("Pack", importer.get_op_handle(["a", "b"]), {"axis": 2**40})
    transformer = tilesim.Transformer()
    with pytest.raises(tilesim.InputError, match="get_op_handle"):
        transformer.computation("add")
    with pytest.raises(tilesim.InputError, match="initialize"):
        transformer.computation(importer.get_op_handle("add"))()


@pytest.mark.parametrize("values", [False, True])
def test_a_computation_that_does_not_fit(values):
    x = tilesim.Graph().placeholder("x", [1024, 1024])
    transformer = tilesim.Transformer(set={"arch.tiles.count": 1, "plan.placement": "tcm"}, values=values)
    square = transformer.computation(x @ x, x)
    transformer.initialize()
    if values:
        with pytest.raises(tilesim.FitError):
            square(numpy.zeros((1024, 1024)))
    else:
        assert not square().report.fits
