"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

Output = Annotated[Path, Parameter(name=["--output", "-o"])]
Force = Annotated[bool, Parameter(help="Replace an output that exists.")]
Seed = Annotated[int, Parameter(help="Seed of every random draw.")]
Assignments = Annotated[
    list[str] | None,
    Parameter(name="--set", consume_multiple=True, metavar="KEY=VALUE", help="Change settings; may be repeated."),
]
Device = Annotated[str, Parameter(help="auto, cpu or cuda[:N].")]
MaxSpeed = Annotated[float | None, Parameter(help="The users' top speed in m/s, in place of the file's.")]
GainDb = Annotated[
    float | None,
    Parameter(help="Gain that brings the CSI to the training set's scale. Skips the check of its level."),
]
Causal = Annotated[bool, Parameter(help="Use no later sample of a track, as in live use.")]
AllAnchors = Annotated[
    bool,
    Parameter(help="Also use the file's anchors on samples that the model was fitted on without them."),
]
Code = Annotated[
    str | None,
    Parameter(metavar="FILE.py", help="For a model with parts of your own: the file or module that defines them."),
]
Split = Annotated[
    Literal["track", "time"],
    Parameter(help="Hold out whole tracks (and static users at random), or the end of each track. Places stay whole."),
]
