"""`channelchart simulate`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from channelchart.cli.options import Assignments, Force, Output


def simulate(
    scenario: str,
    /,
    *,
    output: Annotated[Output, Parameter(help="The HDF5 file to write.")],
    seed: int | None = None,
    assignments: Assignments = None,
    workers: int | None = None,
    chunk_size: int | None = None,
    force: Force = False,
) -> None:
    """Simulate a scenario's CSI into a dataset.

    Args:
        scenario: A TOML file, a simulated dataset to make again, or a bundled name: vanilla-los, berlin-los,
            berlin-nlos, quadriga-los, quadriga-nlos, four-cells, hall, hall-u, hall-hole, ceiling, office, warehouse,
            city or munich (ray-traced).
        seed: Seed of every random draw: 0, or that of the dataset being made again.
        workers: Threads or processes; by default one for each core.
        chunk_size: Samples computed at a time. Like the workers, it does not change the result.
    """
    import math

    from channelchart.channels import scenario_and_seed, simulate_blocks
    from channelchart.dataset import write_dataset
    from channelchart.scenario import ScenarioReader
    from channelchart.support.files import check_output
    from channelchart.support.settings import parse_assignments

    reader = ScenarioReader()
    resolved, seed = scenario_and_seed(scenario, seed, parse_assignments(assignments or []), reader)
    folder = check_output(output, force=force, inputs=reader.inputs).resolve().parent
    copies = 2 if resolved.radio.needs_set_power else 1  # the clean CSI waits on disk too
    _check_space(folder, copies * 8 * math.prod(resolved.csi_shape))
    with closing(simulate_blocks(resolved, seed, workers=workers, chunk_size=chunk_size, scratch=folder)) as blocks:
        write_dataset(output, blocks, force=force)
    shape = " x ".join(map(str, resolved.csi_shape))
    print(
        f"{output}: {resolved.name} from the {resolved.channel.generator} generator, seed {seed}; "
        f"{shape} (samples, arrays, antennas, subcarriers)"
    )


def _check_space(folder: Path, size_bytes: int) -> None:
    from shutil import disk_usage

    from channelchart.support.limits import check_size

    free = disk_usage(next(place for place in (folder, *folder.parents) if place.exists())).free
    check_size(
        "The disk space needed in bytes", size_bytes, free, "That is all the free space: make room, or ask for less."
    )
