"""tilesim: a cycle-approximate simulator of tiled AI accelerators.

>>> import tilesim
>>> tilesim.run("resnet50", arch="ipu-bow", set={"model.batch": 4}).fits
True

NumPy, pandas and the frameworks are imported only when a call needs them.
"""

from . import _core
from ._commands import compare, generate, inspect, plan, run, sweep, train, validate
from ._core import FitError, InputError
from ._library import Computation, Graph, Importer, Op, Results, SgdOptimizer, Transformer, read_array
from ._results import Comparison, Generation, Inspection, Plans, Report, Result, Sweep, Validation

__version__ = _core.version

__all__ = [
    "Comparison",
    "Computation",
    "FitError",
    "Generation",
    "Graph",
    "Importer",
    "InputError",
    "Inspection",
    "Op",
    "Plans",
    "Report",
    "Result",
    "Results",
    "SgdOptimizer",
    "Sweep",
    "Transformer",
    "Validation",
    "compare",
    "generate",
    "inspect",
    "plan",
    "read_array",
    "run",
    "sweep",
    "train",
    "validate",
]
