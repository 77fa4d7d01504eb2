"""The result of `reproduce`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from channelchart.experiments.outputs import write_records
from channelchart.support.files import PathLike, check_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Record = dict[str, Any]
# What an experiment returns: the fields of a Reproduction after its name.
Outcome = tuple[str, list[Record], "Figure"]


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction:
    """Our results beside the published ones, as `text`, as `records` (the rows of the CSV file) and as a `figure`."""

    name: str
    text: str
    records: list[Record]
    figure: Figure

    def save(self, folder: PathLike, *, force: bool = False) -> list[Path]:
        """Writes NAME.csv, NAME.png and NAME.pdf, and returns their paths."""
        from channelchart.plots.style import save_figure

        paths = output_paths(self.name, folder, force=force)
        write_records(paths[0], self.records, force=force)
        for path in paths[1:]:
            save_figure(self.figure, path, force=force)
        return paths

    def __repr__(self) -> str:
        return self.text


def output_paths(name: str, folder: PathLike, *, force: bool) -> list[Path]:
    """The files of an experiment, which must not exist yet unless `force`."""
    return [check_output(Path(folder, f"{name}.{suffix}"), force=force) for suffix in ("csv", "png", "pdf")]
