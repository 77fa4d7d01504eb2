"""What `import` needs to know of a file format. `formats/` has one of these in each file."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from channelchart.importers.options import ImportOptions
from channelchart.importers.recording import Fields, Recording


@dataclass(frozen=True)
class Request:
    """The files to open, all of one format.

    Attributes:
        files: in the order of their samples.
        options: those of the import.
        given: the fields that other files give, or None for one that is given in part. They may help to settle axes.
        companions: the JSON files that were listed. A reader adds the other files that it reads, to protect them
            from being overwritten.
    """

    files: list[Path]
    options: ImportOptions
    given: Fields = field(default_factory=dict)
    companions: list[Path] = field(default_factory=list)


@dataclass(frozen=True)
class Format:
    """A kind of file that holds CSI.

    Attributes:
        name: such as "Nexmon captures", for messages.
        recognises: whether a file is of this format. It may be asked about any file, and should read only its start.
        open: the runs of samples in the files.
        options: those of the options that only some formats take, which this one takes. "positions" and the like
            mean that the option may name a part of the file.
        suffixes: the files to look for in a folder; the first suffix that finds any wins.
    """

    name: str
    recognises: Callable[[Path, ImportOptions], bool]
    open: Callable[[Request], list[Recording]]
    options: tuple[str, ...] = ()
    suffixes: tuple[str, ...] = ()
