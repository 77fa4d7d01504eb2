"""Finds Octave, oct2py and QuaDRiGa, or says how to get them."""

import os
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

from channelchart.support.errors import InputError, unknown_name

# The built-in generator's tables, under the names that QuaDRiGa has for them.
QUADRIGA_NAMES = {
    "berlin-los": "BERLIN_UMa_LOS",
    "berlin-nlos": "BERLIN_UMa_NLOS",
    "indoor-los": "3GPP_38.901_Indoor_LOS",
}


def octave_command() -> list[str]:
    """The program and arguments in OCTAVE_EXECUTABLE, or else Octave on the PATH; empty if there is no such program."""
    named = os.environ.get("OCTAVE_EXECUTABLE", "").strip().replace(os.sep, "/")
    try:
        # A bare path may hold spaces without quotes.
        words = [named] if shutil.which(named) else shlex.split(named)
    except ValueError as error:
        raise InputError(f"Cannot split OCTAVE_EXECUTABLE into a program and its arguments. {error}: {named}") from None
    program = shutil.which(words[0]) if words else shutil.which("octave-cli") or shutil.which("octave")
    return [program, *words[1:]] if program else []


def find_quadriga(setting: str | None) -> Path:
    """QuaDRiGa's source folder. One error names everything that is missing."""
    missing = []
    if not octave_command():
        missing.append(
            "GNU Octave was not found: install it (apt install octave, brew install octave, or octave.org), "
            "and put it on the PATH or set OCTAVE_EXECUTABLE."
        )
    if not find_spec("oct2py"):
        missing.append("oct2py is not installed: pip install 'channelchart[quadriga]'.")
    given = setting or os.environ.get("QUADRIGA_PATH")
    root = Path(given or "").expanduser().resolve()
    source = root if (root / "@qd_builder").is_dir() else root / "quadriga_src"
    if not given or not (source / "@qd_builder").is_dir():
        problem = f"QuaDRiGa is not in {given}" if given else "QuaDRiGa was not found"
        missing.append(
            f"{problem}: get it from https://github.com/fraunhoferhhi/QuaDRiGa under its own licence, and point "
            "QUADRIGA_PATH or channel.quadriga_path at its folder quadriga_src."
        )
    elif source.name != "quadriga_src":
        missing.append(f"QuaDRiGa works only from a folder named quadriga_src: rename {source}.")
    if missing:
        raise InputError(" ".join([*missing, "The scenarios berlin-los and berlin-nlos need no set-up."]))
    return source


def quadriga_scenario(source: Path, environment: object) -> str:
    """QuaDRiGa's own spelling of a scenario that it has."""
    if not isinstance(environment, str):
        raise InputError(
            "QuaDRiGa takes channel.environment as a name, not a table. "
            f"For parameters of your own, add a .conf file to {source / 'config'} and give its name."
        )
    known = {path.stem.lower(): path.stem for path in sorted((source / "config").glob("*.conf"))}
    name = QUADRIGA_NAMES.get(environment.lower(), environment)
    if name.lower() not in known:
        raise unknown_name("QuaDRiGa scenario", name, known)
    return known[name.lower()]
