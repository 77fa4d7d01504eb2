"""Finds the format of the files that a user lists, and puts them in order."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from channelchart.importers.format import Format, Request
from channelchart.importers.formats import formats
from channelchart.importers.options import OPTION_OF, TABLE_SUFFIXES, ImportOptions, flag
from channelchart.importers.recording import Fields, Recording
from channelchart.support.errors import InputError
from channelchart.support.files import PathLike, existing_file


@dataclass(frozen=True)
class Sources:
    """The `files` that hold CSI, all of one `format`, and the side `tables` and `companions` listed with them."""

    format: Format
    files: list[Path]
    tables: list[Path]
    companions: list[Path]
    notes: list[str]

    def paths(self) -> list[Path]:
        return [*self.files, *self.tables, *self.companions]

    def open(self, options: ImportOptions, given: Fields, file_names: Sequence[str]) -> list[Recording]:
        """`given` has the fields of the side files, and `file_names` the column of files in one of them."""
        for name in options.particular():
            if name not in self.format.options:
                remedy = "Give it a CSV or .npy file, or none." if name in OPTION_OF.values() else "Leave it out."
                raise InputError(f"The layout of {self.format.name} leaves no use for this {flag(name)}. {remedy}")
        is_paired = bool(given) or options.anchors not in (None, "none")
        files = self._as_named(file_names) or self._ordered(options.order, is_paired=is_paired)
        return self.format.open(Request(files, options, given, self.companions))

    def _as_named(self, names: Sequence[str]) -> list[Path]:
        """The files in the order of the names, which may lack the folder or suffix. Empty if they name other things."""
        by_ending = defaultdict(set)
        for path in self.files if names else ():
            for parts in path.parts, path.with_suffix("").parts:
                for start in range(len(parts)):
                    by_ending[parts[start:]].add(path)
        matches = [by_ending[Path(name.replace("\\", "/")).parts] for name in names]
        if len(self.files) == 1 or not any(matches):
            return []
        for name, found in zip(names, matches, strict=True):
            if len(found) != 1:
                raise InputError(f"The table names {name!r}, which fits {len(found)} of the files. Correct that row.")
        if unnamed := {*self.files}.difference(*matches):
            raise InputError(f"The table's column of files lacks {min(unnamed)}. Add its row, or leave the file out.")
        self.notes.append("The files are in the order in which the table names them")
        return list(dict.fromkeys(path for found in matches for path in found))

    def _ordered(self, order: str | None, *, is_paired: bool) -> list[Path]:
        """A shell lists spot10 before spot2, and a table of those spots may or may not."""
        numeric = in_numeric_order(self.files)
        if order == "numeric" or (order is None and all(path.suffix.lower() == ".npy" for path in self.files)):
            return numeric
        if order is None and numeric != self.files and in_numeric_order(sorted(self.files)) != sorted(self.files):
            listed, expected = next(pair for pair in zip(self.files, numeric, strict=True) if pair[0] != pair[1])
            finding = f"The files are not listed in numeric order: {listed.name} comes before {expected.name}"
            if is_paired:
                raise InputError(
                    f"{finding}. Say in which order the other files describe them: --order numeric, or --order listed."
                )
            self.notes.append(f"{finding} (--order numeric)")
        return self.files


def find_sources(listed: Sequence[PathLike], options: ImportOptions) -> Sources:
    notes: list[str] = []
    known = list(formats())

    @cache
    def recognises(format: Format, path: Path) -> bool:
        return format.recognises(path, options)

    groups = [
        _folder_contents(entry, known, recognises, notes) if entry.is_dir() else [existing_file(entry)]
        for entry in map(Path, listed)
    ]
    paths = list({path.absolute(): path for group in groups for path in group}.values())
    for format in known:
        # A folder may have a million files, all of one kind.
        if any(recognises(format, group[0]) for group in groups):
            files = [path for path in paths if recognises(format, path)]
            break
    else:
        raise _unknown([path for path in paths if path.suffix.lower() != ".json"])
    tables, companions, taken = [], [], set(files)
    for path in (path for path in paths if path not in taken):
        if path.suffix.lower() in TABLE_SUFFIXES:
            tables.append(path)
        elif path.suffix.lower() == ".json" and "spec" in format.options:
            companions.append(path)
        elif any(recognises(other, path) for other in known):
            raise InputError(
                f"{path} cannot be joined to {format.name}. Import it by itself, or name what it holds with an option "
                "such as --positions FILE."
            )
        else:
            raise _unknown([path])
    return Sources(format, files, tables, companions, notes)


def in_numeric_order(paths: Sequence[Path]) -> list[Path]:
    """Paths that differ only in their numbers swap places until those ascend."""
    places = defaultdict(list)
    for place, path in enumerate(paths):
        places[re.sub(r"\d+", "*", str(path))].append(place)
    ordered = list(paths)
    for series in places.values():
        by_number = sorted(series, key=lambda place: [int(n) for n in re.findall(r"\d+", str(paths[place]))])
        for place, source in zip(series, by_number, strict=True):
            ordered[place] = paths[source]
    return ordered


def _folder_contents(
    folder: Path, known: Sequence[Format], recognises: Callable[[Format, Path], bool], notes: list[str]
) -> list[Path]:
    """The files of one kind in a folder and in those just below it."""
    paths = [path for pattern in ("[!.]*", "[!.]*/[!.]*") for path in sorted(folder.glob(pattern)) if path.is_file()]
    for format in known:
        for suffix in format.suffixes:
            candidates = [path for path in paths if path.suffix.lower() == suffix]
            if found := [path for path in candidates if recognises(format, path)]:
                notes.append(f"{folder}: {len(found):,} {suffix} files, in numeric order")
                if skipped := sorted({*candidates} - {*found}):
                    notes.append(f"Not used, being no {format.name}: {', '.join(path.name for path in skipped[:10])}")
                return in_numeric_order(found)
    raise InputError(f"The folder {folder} has no files of a known format with their usual suffix. List them by name.")


def _unknown(paths: Sequence[Path]) -> InputError:
    others = [path for path in paths if path.suffix.lower() not in TABLE_SUFFIXES]
    if paths and not others:
        return InputError(
            f"{paths[0]} has no columns that look like CSI or received levels. Name them, as in --csi 'ap*', "
            "or list the file that holds the CSI too."
        )
    subject = f"{others[0]} is of no known format, or its start is damaged" if others else "No file holds CSI"
    return InputError(
        f"{subject}. `import` reads {'; '.join(format.name for format in formats())}. Unpack a compressed file, "
        "save a workbook as CSV, and from MATLAB or Octave use save('-v7', ...)."
    )
