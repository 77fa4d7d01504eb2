"""The `channelchart` command: dispatches, and turns a user's mistake into one message and exit code 2."""

import gc
import io
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from channelchart.cli.interrupts import unwind_on_interrupts
from channelchart.cli.startup import defer_unused_numpy, let_idle_threads_sleep
from channelchart.support import progress
from channelchart.support.errors import InputError
from channelchart.support.heap import release_freed_memory, share_one_heap
from channelchart.version import __version__

COMMANDS = {
    "compare": "Train several methods, and compare them in a table and a figure.",
    "simulate": "Simulate a scenario's CSI into a dataset.",
    "import": "Convert CSI from another format into a dataset.",
    "info": "Describe a dataset or a model.",
    "fit": "Learn a chart from a dataset.",
    "locate": "Write the position of every sample to CSV.",
    "evaluate": "Score a model against true positions.",
    "plot": "Draw a chart, its errors, a dataset or a scenario.",
    "embed": "Find coordinates from a list of noisy distances.",
    "reproduce": "Rerun a table or figure of the two papers.",
    "sweep": "Run a grid of scenarios, settings, methods and seeds.",
}


def build_app() -> App:
    app = App(
        name="channelchart",
        help="Wireless channel charting: simulate CSI, and learn charts that locate users without GPS.",
        version=__version__,
        help_format="markdown",
        suppress_keyboard_interrupt=False,
        default_parameter=Parameter(negative=()),
    )
    for order, (name, summary) in enumerate(COMMANDS.items()):
        function = "import_" if name == "import" else name
        app.command(f"channelchart.cli.{function}:{function}", name=name, help=summary, sort_key=order)
    return app


def run(words: Sequence[str]) -> int:
    """Runs one command line and returns its exit code."""
    try:
        with progress.show_progress():
            code = build_app()(words, print_error=False, exit_on_error=False, result_action="return_value")
        sys.stdout.flush()
    except CycloptsError as error:
        return _fail(f"{error} See --help.")
    except (InputError, ChildProcessError) as error:
        return _fail(str(error))
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        return _fail(f"{where}{error.strerror or error}. Check the path, its permissions and the free space.")
    except MemoryError:
        return _fail("Out of memory. Use fewer samples or subcarriers.")
    except KeyboardInterrupt:
        return _fail("Interrupted.", 130)
    return code if isinstance(code, int) else 0


def main() -> None:
    share_one_heap()
    let_idle_threads_sleep()
    unwind_on_interrupts()
    if not {"-h", "--help", "--version"} & set(sys.argv):  # Those need no NumPy at all.
        defer_unused_numpy()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file's name may have letters that the terminal cannot encode.
        sys.stdout.reconfigure(errors="backslashreplace")
    code = run(sys.argv[1:])
    release_freed_memory()  # Unloading torch touches another 100 MB, which would make the exit a command's peak.
    gc.freeze()  # Spares the exit several searches through every object, which take a third of a second.
    sys.exit(code)


def _fail(message: str, code: int = 2) -> int:
    print(f"channelchart: {message}", file=sys.stderr)
    return code
