"""Models as their frameworks hold them. Each test skips without its framework."""

import html
import json

import numpy
import pytest

import tilesim
from support import FEW_TILES, ROOT, W, X

LLAMA = ROOT / "tests/frontends/huggingface/cases/llama_yarn/model"


def assert_close(got, expected):
    expected = expected.detach() if hasattr(expected, "detach") else expected
    numpy.testing.assert_allclose(got, numpy.asarray(expected), rtol=1e-4, atol=1e-5)


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    return torch


@pytest.fixture
def keras():
    keras = pytest.importorskip("keras")
    keras.utils.set_random_seed(0)
    return keras


@pytest.fixture
def cnn(torch):
    nn = torch.nn
    layers = [nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(), nn.Flatten(), nn.Linear(144, 5)]
    model = nn.Sequential(*layers)
    model(torch.randn(8, 3, 8, 8))  # Moves the statistics off their first values.
    return model


def test_torch_gives_its_values_and_keeps_its_modes(torch, cnn, unasked):
    image = torch.randn(2, 3, 8, 8)
    cnn[1].eval()
    report = tilesim.run(cnn, inputs=(image,), set=FEW_TILES, values=True)
    assert unasked() == []
    assert [layer.training for layer in cnn] == [True, False, True, True, True, True]
    assert_close(report.values["output"], cnn.eval()(image))
    assert (report["model"], report["samples"]) == ("<Sequential>", 2)


def test_torch_with_keywords_and_a_dict_of_results(torch):
    class Scaled(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.linear = torch.nn.Linear(3, 2)

        def forward(self, x, unused, scale=1.0, negate=False, shifts=()):
            y = self.linear(x) * (-scale if negate else scale) + sum(shifts)
            return {"y": y, "best": y.argmax(1), "loss": y.square().mean()}

    model, x = Scaled(), torch.randn(4, 3)
    inputs = {"x": x, "unused": x, "scale": 3.0, "shifts": [torch.randn(2), torch.randn(4, 1)]}
    expected = model(**inputs)
    expected["loss"].backward()
    values = tilesim.run(model, inputs=inputs, set=FEW_TILES, values=True).values
    assert values.keys() == expected.keys()
    for name in expected:
        assert_close(values[name], expected[name])
    report = tilesim.run(model, inputs=inputs, set=FEW_TILES, loss="loss", grad="linear.weight")
    assert_close(report.gradients["linear.weight"], model.linear.weight.grad)


def test_torch_transformer_layers_and_scripts(torch):
    x = torch.randn(2, 5, 16)
    layer = torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    for model in layer, torch.jit.script(torch.nn.Linear(16, 2)):
        assert_close(tilesim.run(model, inputs=x, set=FEW_TILES, values=True).values["output"], model.eval()(x))


def test_torch_with_another_batch(torch, cnn):
    one, four = torch.zeros(1, 3, 8, 8), torch.zeros(4, 3, 8, 8)
    expected = tilesim.run(cnn, inputs=four, set=FEW_TILES)
    assert tilesim.run(cnn, inputs=one, set={**FEW_TILES, "model.batch": 4}).flops == expected.flops
    points = tilesim.sweep(cnn, inputs=one, set=FEW_TILES, vary={"model.batch": [1, 4]}).points
    assert points["cycles"][1] == expected.cycles
    assert tilesim.plan(cnn, inputs=one, arch="tpu-v4", chips=1, global_batch=4).best["samples"] == 4


def test_torch_refusals(torch, cnn, unasked):
    with pytest.raises(tilesim.InputError, match="example inputs"):
        tilesim.run(cnn)
    with pytest.raises(tilesim.InputError, match="cannot trace Sequential.*channels"):
        tilesim.run(cnn, inputs=(torch.zeros(1, 2, 8, 8),))
    with pytest.raises(tilesim.InputError, match="cannot trace FractionalMaxPool2d.*not supported"):
        tilesim.run(torch.nn.FractionalMaxPool2d(2, 2), inputs=(torch.zeros(1, 2, 8, 8),))
    assert unasked() == []


def test_keras_sequential_gives_its_values(keras, unasked):
    layers = keras.layers
    model = keras.Sequential(
        [keras.Input((8, 8, 3)), layers.Conv2D(4, 3, activation="relu"), layers.Flatten(), layers.Dense(5, name="y")]
    )
    image = numpy.random.default_rng(0).normal(size=(2, 8, 8, 3))
    report = tilesim.run(model, inputs=(image,), set=FEW_TILES, values=True)
    assert unasked() == []
    assert_close(report.values["y"], model(image))
    assert report.parameters == model.count_params()


def test_keras_takes_its_inputs_in_order(keras):
    a, b = keras.Input((3,)), keras.Input((3,), name="b")
    model = keras.Model([b, a], keras.layers.Subtract(name="y")([keras.layers.Dense(3)(a), b]))
    assert_close(tilesim.run(model, inputs=(X, -2 * X), set=FEW_TILES, fetch="y").values["y"], model([X, -2 * X]))
    with pytest.raises(tilesim.InputError, match="got 1, and the model takes 2"):
        tilesim.run(model, inputs=(X,))


def test_onnx():
    onnx = pytest.importorskip("onnx")
    x = onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["n", 3])
    y = onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, ["n", 2])
    weight = onnx.helper.make_tensor("w", onnx.TensorProto.FLOAT, W.shape, W.flatten().tolist())
    graph = onnx.helper.make_graph([onnx.helper.make_node("MatMul", ["x", "w"], ["y"])], "product", [x], [y], [weight])
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 13)])
    assert_close(tilesim.run(model, feed={"x": X}, fetch="y").values["y"], X @ W)
    assert_close(tilesim.run(model, inputs=(X,), values=True).values["y"], X @ W)


def test_graph_def():
    tf = pytest.importorskip("tensorflow")
    with tf.Graph().as_default() as graph:
        tf.matmul(tf.compat.v1.placeholder(tf.float32, (None, 3), "x"), W.astype("f4"), name="y")
    assert_close(tilesim.run(graph.as_graph_def(), feed={"x": X}, fetch="y").values["y"], X @ W)
    importer = tilesim.Importer()
    importer.import_graph_def(graph.as_graph_def())
    importer.get_op_handle("x").fix_shape((4, 3))
    assert importer.get_op_handle("y").shape == (4, 2)


def test_a_hugging_face_configuration_as_a_dict():
    config = json.loads((LLAMA / "config.json").read_text())
    assert tilesim.run(config, arch="tpu-v4").cycles == tilesim.run(LLAMA, arch="tpu-v4").cycles


def test_a_transformers_configuration():
    config = pytest.importorskip("transformers").AutoConfig.from_pretrained(LLAMA)
    assert tilesim.run(config, arch="tpu-v4").cycles == tilesim.run(LLAMA, arch="tpu-v4").cycles


def executed(*cells):
    nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
    shown = []

    class Recorder(nbclient.NotebookClient):
        def process_message(self, message, *arguments):
            shown.append(message["content"].get("data", {}))
            return super().process_message(message, *arguments)

    Recorder(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("".join(cell)) for cell in cells])).execute()
    return shown


def test_the_example_notebook(torch):
    pytest.importorskip("matplotlib")
    notebook = json.loads((ROOT / "examples/notebook/pytorch.ipynb").read_text())
    shown = executed(*[cell["source"] for cell in notebook["cells"] if cell["cell_type"] == "code"])
    assert any("image/png" in data for data in shown)
    assert any(html.escape('<script id="data"') in data.get("text/html", "") for data in shown)


def test_a_notebook_shows_progress_and_then_clears_it():
    shown = executed("""
import contextlib, os, signal, threading, numpy, tilesim
threading.Timer(2, os.kill, (os.getpid(), signal.SIGINT)).start()
with contextlib.suppress(KeyboardInterrupt):
    tilesim.train("mnist-mlp", data={"image": numpy.eye(10, 784), "labels": numpy.arange(10)}, steps=10**9)
""")
    bars = [data["text/html"] for data in shown if "text/html" in data]
    assert bars[0].startswith("<progress")
    assert bars[-1] == ""
