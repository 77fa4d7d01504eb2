"""Runs the missing runs of a sweep, and keeps each result as soon as it arrives."""

import json
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from multiprocessing import current_process
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

import channelchart
from channelchart.charting.devices import check_device
from channelchart.dataset import Dataset
from channelchart.experiments.outputs import write_text
from channelchart.experiments.sweep.plan import Run, SweepFile, code_digest, file_digest, plan_runs
from channelchart.experiments.sweep.report import Outcome, SweepResults, check_outputs
from channelchart.experiments.sweep.workers import ClusterWorkers, MachineWorkers, Workers, use_own_gpu
from channelchart.experiments.trial import Source, Trial, dataset_of
from channelchart.scenario import ScenarioReader
from channelchart.support import progress
from channelchart.support.errors import InputError
from channelchart.support.files import PathLike
from channelchart.support.limits import usable_cores
from channelchart.support.settings import read_toml, validate

MAX_WORKERS = 4096


def sweep(
    plan: PathLike | Mapping[str, Any],
    output: PathLike | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    force: bool = False,
) -> SweepResults:
    """Runs a sweep and writes its tables and plots. Runs that are already in `output` are not repeated.

    Args:
        plan: a TOML file, or its contents as a dictionary.
        output: the folder; by default `NAME-results` beside the file.
        workers: runs at a time, each on one thread; by default one a core, or all of the cluster's threads.
        scheduler: the address of a dask.distributed scheduler, such as "tcp://head-node:8786".
        force: also replace a table or plot that the sweep did not write, or that was edited since.
    """
    path = Path("sweep.toml") if isinstance(plan, Mapping) else Path(plan)
    settings = validate(SweepFile, plan if isinstance(plan, Mapping) else read_toml(path))
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"workers must be from 1 to {MAX_WORKERS}, not {workers}.")
    if scheduler is None:
        check_device(device)
    reader, folder = ScenarioReader(), Path(output or path.with_name(f"{path.stem}-results"))
    runs = plan_runs(settings, path.parent, device, reader)
    check_outputs(folder, settings.scores, force, [path, *reader.inputs])
    outcomes = {run.key: _stored(folder, run.key) for run in runs}
    missing = list({run.key: run for run in runs if "scores" not in outcomes[run.key]}.values())
    if missing:
        pool = ClusterWorkers(scheduler, workers) if scheduler else MachineWorkers(workers or usable_cores())
        outcomes |= _execute(missing, pool, folder)
    results = SweepResults(
        [(run.labels, outcomes[run.key]) for run in runs], tuple(settings.grid), len(missing), folder
    )
    results.save(settings.scores, force)
    return results


def _execute(runs: Sequence[Run], workers: Workers, folder: Path) -> dict[str, Outcome]:
    def prepare(run: Run) -> Dataset:
        if isinstance(run.source, Path):  # A file is read here, since the workers may not see this disk.
            return _read_unchanged(run.source, run.data_key)
        return workers.call(_simulate, run.source, run.trial.seed, code_digest())

    def finish(run: Run, data: Future[Dataset]) -> tuple[str, Outcome]:
        try:
            outcome = workers.call(_score, run.trial, data.result(), code_digest(), workers.numbering())
        except Exception as error:  # Whatever stops one run, the others go on.
            outcome = {"error": _error_text(error)}
        if "scores" in outcome:
            write_text(_run_path(folder, run.key), json.dumps({"run": run.labels, **outcome}, default=str), force=True)
        return run.key, outcome

    threads, outcomes = ThreadPoolExecutor(workers.slots), dict[str, Outcome]()
    try:
        with progress.task("Sweeping", len(runs)) as advance:
            for done in as_completed(list(_submitted(runs, threads, workers.slots, prepare, finish))):
                outcomes.update([done.result()])
                advance()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        workers.close()
    return outcomes


def _submitted(
    runs: Sequence[Run],
    threads: ThreadPoolExecutor,
    slots: int,
    prepare: Callable[..., Any],
    finish: Callable[..., Any],
) -> Iterator[Future[tuple[str, Outcome]]]:
    """Queues each dataset once, a little ahead of its runs: no slot waits for data, and few datasets are in memory."""
    by_dataset: dict[str, list[Run]] = {}
    for run in runs:
        by_dataset.setdefault(run.data_key, []).append(run)
    groups, datasets = list(by_dataset.values()), dict[int, Future[Dataset]]()
    for place in range(-slots, len(groups)):
        if place >= 0:
            data = datasets.pop(place)
            yield from (threads.submit(finish, run, data) for run in groups[place])
        if (ahead := place + slots) < len(groups):
            datasets[ahead] = threads.submit(prepare, groups[ahead][0])


def _read_unchanged(path: Path, digest: str) -> Dataset:
    """Results are filed under the digest that the file had when the sweep began, so no other data may give them."""
    data = dataset_of(path, 0)
    if file_digest(path) != digest:
        raise InputError(f"{path} was changed during the sweep. Run the sweep again, which scores the new file.")
    return data


def _simulate(source: Source, seed: int, expected_code: str) -> Dataset:
    _check_code(expected_code)
    return dataset_of(source, seed, workers=1)


def _score(trial: Trial, data: Dataset, expected_code: str, worker_number: Callable[[], int]) -> Outcome:
    import torch

    _check_code(expected_code)
    # Sums come out differently on more threads, and results must not depend on the number of workers.
    torch.set_num_threads(1)
    threadpool_limits(1)
    use_own_gpu(trial.device, worker_number())
    current_process().daemon = False  # Or a user's method could start no process, as torch's DataLoader does.
    try:
        return trial.run(data).as_dict()
    except (Exception, SystemExit) as error:  # Here, since the traceback does not leave the worker.
        return {"error": _error_text(error) + _place_of(error) * (not isinstance(error, InputError))}


def _error_text(error: BaseException) -> str:
    is_worded = isinstance(error, InputError | ChildProcessError)
    return str(error) if is_worded else f"{type(error).__name__}: {' '.join(str(error).split())}"


def _place_of(error: BaseException) -> str:
    """The last line that ran in the first file outside this package, which is that of a user's method."""
    frames, package = traceback.extract_tb(error.__traceback__), Path(channelchart.__file__).parent
    outside = [frame for frame in frames if not Path(frame.filename).is_relative_to(package)] or frames[-1:]
    last = [frame for frame in outside if frame.filename == outside[0].filename][-1]
    return f" ({Path(last.filename).name}, line {last.lineno}, in {last.name})"


def _check_code(expected: str) -> None:
    if code_digest() != expected:
        raise InputError("This worker has another version of channelchart. Install the same one everywhere.")


def _run_path(folder: Path, key: str) -> Path:
    return folder / "runs" / f"{key}.json"


def _stored(folder: Path, key: str) -> Outcome:
    try:
        return dict(json.loads(_run_path(folder, key).read_bytes()))
    except FileNotFoundError, ValueError, TypeError:  # A damaged result is simply computed again.
        return {}
