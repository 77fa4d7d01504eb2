"""`channelchart sweep`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from channelchart.cli.options import Device


def sweep(
    plan: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    workers: int | None = None,
    scheduler: Annotated[str | None, Parameter(metavar="ADDRESS")] = None,
    device: Device = "auto",
    force: bool = False,
) -> int:
    """Run a grid of scenarios, settings, methods and seeds. Run it again to resume. Exits 1 if a run failed.

    Args:
        plan: A TOML file with scenarios, methods, seeds and a [grid] of settings.
        output: The folder for the tables and the plots; by default NAME-results beside the file.
        workers: Runs at a time; by default one a core, or all of the cluster's threads.
        scheduler: The address of a dask.distributed scheduler, such as tcp://head-node:8786.
        force: Also replace a table or plot that the sweep did not write, or that was edited since.
    """
    from channelchart.experiments import sweep as sweeps

    results = sweeps.sweep(plan, output, workers=workers, scheduler=scheduler, device=device, force=force)
    print(results)
    return 1 if results.failures else 0
