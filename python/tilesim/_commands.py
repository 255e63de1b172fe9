"""The commands as functions. A keyword is the option of its name; `tilesim COMMAND --help` explains each."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from ._call import Call, listed, named
from ._core import InputError
from ._encoding import Document, Path
from ._models import Inputs, Model, Source, source_of
from ._results import Comparison, Generation, Inspection, Plans, Report, Sweep, Validation
from ._worker import Progress

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Arch: TypeAlias = "Path | Document | None"
Settings: TypeAlias = "Mapping[str, object] | None"
Shapes: TypeAlias = "Mapping[str, Sequence[int] | str] | None"
Arrays: TypeAlias = "Mapping[str, ArrayLike | Path] | None"
Names: TypeAlias = "str | Iterable[str] | None"
Paths: TypeAlias = "Path | Iterable[Path] | None"

_BATCH = "model.batch"


def _load(
    call: Call,
    model: Model,
    inputs: Inputs,
    arch: Arch,
    settings: Settings,
    shape: Shapes,
    const: Arrays,
    op_package: Paths,
    batch_varies: bool = False,
) -> Source:
    """Adds the options that decide how a model is read."""
    batch_varies = batch_varies or _BATCH in named(settings, "set")
    source = source_of(call, model, inputs, batch_varies)
    call.machine(arch, settings)
    call.shapes(({} if batch_varies else source.shapes()) | named(shape, "shape"))
    call.arrays(const=const)
    call.repeated(op_package=op_package)
    return source


def run(
    model: Model,
    *,
    inputs: Inputs = None,
    arch: Arch = None,
    set: Settings = None,
    shape: Shapes = None,
    const: Arrays = None,
    op_package: Paths = None,
    values: bool = False,
    feed: Arrays = None,
    fetch: Names = None,
    weights: Path | Report | None = None,
    loss: str | None = None,
    grad: Names = None,
    seed: int | None = None,
    largest: str | None = None,
    advise: bool = False,
    vcd: bool = False,
    trace_tiles: str | Iterable[int] | None = None,
    out: Path | None = None,
    progress: Progress | None = None,
) -> Report:
    """Simulate one step: forward, or with a loss also backward and update.

    `inputs` are examples, which give the inputs their shapes. With `values`, `fetch` or `grad` they are fed too,
    and `values` alone fetches the model's outputs.
    """
    with Call() as call:
        source = _load(call, model, inputs, arch, set, shape, const, op_package, batch_varies=largest == _BATCH)
        fetches, gradients, feeds = listed(fetch), listed(grad), named(feed, "feed")
        if source.examples and values and not fetches:
            fetches = Inspection(call.run("inspect", source.path))["outputs"]
        if values or fetches or gradients or feeds:
            feeds = {name: value for name, value in source.examples.items() if name not in (const or {})} | feeds
        call.arrays(feed=feeds)
        call.repeated(fetch=fetches, grad=gradients)
        call.switches(values=values, advise=advise, vcd=vcd)
        call.options(
            weights=None if weights is None else call.folder("weights", weights),
            loss=loss,
            seed=seed,
            largest=largest,
            trace_tiles=",".join(map(str, listed(trace_tiles))) or None,
            out=call.scratch() if vcd and out is None else out,
        )
        return Report(call.run("run", source.path, progress=progress))


def inspect(
    model: Model,
    *,
    inputs: Inputs = None,
    arch: Arch = None,
    set: Settings = None,
    shape: Shapes = None,
    const: Arrays = None,
    op_package: Paths = None,
) -> Inspection:
    """List ops, shapes, parameters, FLOPs, and every op that is not supported."""
    with Call() as call:
        source = _load(call, model, inputs, arch, set, shape, const, op_package)
        return Inspection(call.run("inspect", source.path))


def compare(a: Report | Path, b: Report | Path, *, all_layers: bool = False, out: Path | None = None) -> Comparison:
    """Show two reports, or their folders, side by side."""
    with Call() as call:
        paths = [
            call.folder(name, report) + ("/report.json" if isinstance(report, Report) else "")
            for name, report in (("a", a), ("b", b))
        ]
        call.switches(all_layers=all_layers)
        call.options(out=out)
        return Comparison(call.run("compare", *paths))


def plan(
    model: Model,
    *,
    chips: int,
    global_batch: int | None = None,
    max_seconds: float | None = None,
    inputs: Inputs = None,
    arch: Arch = None,
    set: Settings = None,
    shape: Shapes = None,
    const: Arrays = None,
    op_package: Paths = None,
    out: Path | None = None,
    progress: Progress | None = None,
) -> Plans:
    """Find the plan with the most samples a second on so many chips."""
    with Call() as call:
        source = _load(call, model, inputs, arch, set, shape, const, op_package, batch_varies=True)
        call.options(chips=chips, global_batch=global_batch, max_seconds=max_seconds, out=out)
        return Plans(call.run("plan", source.path, progress=progress))


def generate(
    model: Model,
    *,
    new: int,
    prompt: int | None = None,
    feed: Arrays = None,
    every_step: bool = False,
    weights: Path | Report | None = None,
    seed: int | None = None,
    arch: Arch = None,
    set: Settings = None,
    shape: Shapes = None,
    const: Arrays = None,
    op_package: Paths = None,
    out: Path | None = None,
    progress: Progress | None = None,
) -> Generation:
    """Time a language model's first token and each later one."""
    with Call() as call:
        source = _load(call, model, None, arch, set, shape, const, op_package)
        call.arrays(feed=feed)
        call.switches(every_step=every_step)
        call.options(weights=None if weights is None else call.folder("weights", weights))
        call.options(new=new, prompt=prompt, seed=seed, out=out)
        return Generation(call.run("generate", source.path, progress=progress))


def train(
    model: Model,
    *,
    data: Arrays,
    test_data: Arrays = None,
    batch: int | None = None,
    steps: int | None = None,
    learning_rate: float | None = None,
    optimizer: str | None = None,
    inputs: Inputs = None,
    arch: Arch = None,
    set: Settings = None,
    shape: Shapes = None,
    const: Arrays = None,
    op_package: Paths = None,
    feed: Arrays = None,
    fetch: Names = None,
    weights: Path | Report | None = None,
    loss: str | None = None,
    seed: int | None = None,
    out: Path | None = None,
    progress: Progress | None = None,
) -> Report:
    """Run many steps on data, with values. The report is the last step's, with `losses` and `weights`."""
    with Call() as call:
        source = _load(call, model, inputs, arch, set, shape, const, op_package, batch_varies=batch is not None)
        call.arrays(data=data, test_data=test_data, feed=feed)
        call.repeated(fetch=fetch)
        call.options(weights=None if weights is None else call.folder("weights", weights))
        call.options(batch=batch, steps=steps, learning_rate=learning_rate, optimizer=optimizer)
        call.options(loss=loss, seed=seed, out=out)
        return Report(call.run("train", source.path, progress=progress))


def _swept(call: Call, entry: Document, inputs: Inputs, batch_varies: bool) -> dict[str, Any]:
    """A sweep or one of its `models`, with paths in place of objects."""
    plain = dict(entry)
    inputs = plain.pop("inputs", inputs)
    batch_varies = batch_varies or "best_plan" in plain or _BATCH in named(plain.get("set"), "set")
    if isinstance(plain.get("arch"), Mapping):
        plain["arch"] = call.document("arch", plain["arch"])
    if "model" in plain:
        source = source_of(call, plain["model"], inputs, batch_varies)
        plain["model"] = source.path
        if source.examples and not batch_varies:
            plain["shapes"] = source.shapes() | named(plain.get("shapes"), "shapes")
    if "models" in plain:
        plain["models"] = [_swept_model(call, model, inputs, batch_varies) for model in listed(plain["models"])]
    return plain


def _swept_model(call: Call, model: Model, inputs: Inputs, batch_varies: bool) -> dict[str, Any]:
    is_entry = isinstance(model, Mapping) and not model.keys() & {"format", "layers", "extends", "model_type"}
    return _swept(call, model if is_entry else {"model": model}, inputs, batch_varies)


def sweep(
    sweep: Path | Document | Model,
    *,
    vary: Mapping[str, object] | None = None,
    inputs: Inputs = None,
    arch: Arch = None,
    set: Settings = None,
    op_package: Paths = None,
    jobs: int | None = None,
    time_limit: float | None = None,
    slurm: bool = False,
    partition: str | None = None,
    sbatch: Mapping[str, object] | Names = None,
    out: Path | None = None,
    progress: Progress | None = None,
) -> Sweep:
    """Run every point of a sweep: a bundled one, a file, a dict of that format, or a model with `vary`.

    With `out`, the points are kept there, and are not run again.
    """
    with Call() as call:
        if vary is not None:
            sweep = {"model": sweep, "vary": vary}
        if isinstance(sweep, Mapping):
            batch_varies = _BATCH in named(sweep.get("vary"), "vary") | named(set, "set")
            sweep = _swept(call, sweep, inputs, batch_varies)
        call.machine(arch, set)
        if slurm and (out is None or not call.reads_only_files()):
            raise InputError("slurm needs `out`, and models and architectures as files, all where the nodes see them")
        call.repeated(op_package=op_package)
        call.switches(slurm=slurm)
        if isinstance(sbatch, Mapping):
            call.bindings(sbatch=sbatch)
        else:
            call.repeated(sbatch=sbatch)
        call.options(jobs=jobs, time_limit=time_limit, partition=partition, out=call.scratch() if out is None else out)
        return Sweep(call.run("sweep", call.document("sweep", sweep), progress=progress))


def validate(
    *measurements: Path | Document | Sequence[Path | Document],
    fit: Names = None,
    arch: Arch = None,
    set: Settings = None,
    out: Path | None = None,
    progress: Progress | None = None,
) -> Validation:
    """Predict measurements and state the error: files, dicts, shipped sets by name, or all of those."""
    with Call() as call:
        paths = [call.document("measurements", each) for several in measurements for each in listed(several)]
        call.machine(arch, set)
        call.repeated(fit=fit)
        call.options(out=out)
        return Validation(call.run("validate", *paths, progress=progress))
