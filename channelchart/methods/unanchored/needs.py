"""What the methods without anchors need, found by preparing samples as they do."""

from channelchart.features.timeline import Timeline
from channelchart.methods.needs import Need, varied
from channelchart.methods.unanchored.options import TripletSettings
from channelchart.methods.unanchored.samples import is_tracked, prepare

VARIETY = varied(lambda given: prepare(given, TripletSettings()))
TRACKS = Need.of_stage(
    "timed tracks of 300 steps, or through half of the samples",
    lambda given: is_tracked(Timeline.of(given), len(given)),
)
DENSE_TRACKS = Need.of_stage(
    "tracks whose successive samples are alike", lambda given: bool(prepare(given, TripletSettings()).horizon)
)
