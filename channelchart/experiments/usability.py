"""What `info` reports: a dataset's summary, with the methods that can run on it."""

from channelchart.dataset import Dataset
from channelchart.dataset.summary import summarize_with
from channelchart.dataset.summary_text import Summary
from channelchart.measurements import Measurements
from channelchart.methods.admission import what_methods_lack
from channelchart.support.files import PathLike


def summarize(data: Dataset | Measurements | PathLike) -> Summary:
    """Checks a dataset, in memory or in a file. A file is read in blocks, so it may be larger than memory."""
    return summarize_with(data, what_methods_lack)
