import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest

import tilesim
from support import DENSE, FEW_TILES, W, X


def press_ctrl_c(task, done):
    os.kill(os.getpid(), signal.SIGINT)


def has_children():
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def test_threads_get_their_own_results():
    def by_run(scale):
        return tilesim.run(DENSE, set=FEW_TILES, feed={"x": scale * X, "y/kernel": W}, fetch="y").values["y"]

    def by_transformer(scale):
        graph = tilesim.Graph()
        x = graph.placeholder("x", X.shape)
        transformer = tilesim.Transformer(set=FEW_TILES)
        product = transformer.computation(x @ graph.constant(W), x)
        transformer.initialize()
        return product(scale * X).values[0]

    def by_sweep(batch):
        return tilesim.sweep(DENSE, set=FEW_TILES, vary={"model.batch": [batch]}).points["cycles"][0]

    with ThreadPoolExecutor(8) as pool:
        jobs = [[pool.submit(work, n) for work in (by_run, by_transformer, by_sweep)] for n in range(1, 13)]
    for n, (run, call, sweep) in enumerate(jobs, start=1):
        numpy.testing.assert_array_equal(run.result(), n * X @ W)
        numpy.testing.assert_array_equal(call.result(), n * X @ W)
        assert sweep.result() == tilesim.run(DENSE, set={**FEW_TILES, "model.batch": n}).cycles


def test_ctrl_c_ends_endless_training_and_the_next_call_works(unasked):
    before = tilesim.run(DENSE).json
    told = []

    def progress(task, done):
        told.append(task)
        if task.startswith("step"):
            press_ctrl_c(task, done)

    data = {"image": numpy.eye(10, 784), "labels": numpy.arange(10)}
    with pytest.raises(KeyboardInterrupt):
        tilesim.train("mnist-mlp", set=FEW_TILES, data=data, batch=10, steps=10**9, progress=progress)
    assert "loss" in told[-1]
    assert tilesim.run(DENSE).json == before
    assert unasked() == []


def test_ctrl_c_ends_a_sweeps_processes(unasked):
    def progress(task, done):
        if done > 0:
            press_ctrl_c(task, done)

    with pytest.raises(KeyboardInterrupt):
        tilesim.sweep("resnet18", vary={"arch.tiles.count": range(500, 1500)}, progress=progress)
    assert not has_children()
    assert unasked() == []


def test_a_sweep_leaves_other_children_alone():
    child = subprocess.Popen([sys.executable, "-c", "raise SystemExit(7)"])
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    tilesim.sweep(DENSE, vary={"model.batch": [1, 2]})
    assert child.wait() == 7


def test_the_interpreter_exits_cleanly_during_a_call():
    script = """
import threading, tilesim
started = threading.Event()
def work():
    while True:
        tilesim.run("resnet18", progress=lambda task, done: started.set())
        started.set()
threading.Thread(target=work, daemon=True).start()
started.wait()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
