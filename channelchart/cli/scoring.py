"""Options of the commands that score or draw a chart."""

from typing import Annotated, Literal

from cyclopts import Parameter

Align = Annotated[
    Literal["none", "similarity", "affine"] | None,
    Parameter(help="The map to the truth before errors are taken; by default none for metres, affine for chart units."),
]
Given = Annotated[
    Literal["all", "tracks", "sample"],
    Parameter(
        help="What a method may use of the file while it locates: all of it, its tracks without its anchors, or each "
        "sample alone, as the paper's methods do."
    ),
]
Sizes = Annotated[
    list[int] | None,
    Parameter(
        name=["--sizes", "-k"],
        consume_multiple=True,
        help="The K of TW and CT; by default 1, 2.5% and 5% of the samples, or of the share that is held out.",
    ),
]
