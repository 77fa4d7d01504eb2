"""For the notebooks and the examples of the docs, which must run but are not scored."""

from channelchart.charting.training import Schedule
from channelchart.methods.auto.study import Study


def shorten(set_attribute, most_steps=10):
    """Cuts every training short, and gives `auto` a coarse grid and two folds."""
    full_schedule, full_study = Schedule.__init__, Study.of

    def short_schedule(self, steps, *rest, **named):
        full_schedule(self, min(steps, most_steps), *rest, **named)

    def short_study(measurements, settings, seed):
        return full_study(measurements, settings.model_copy(update={"cells": 400, "folds": 2}), seed)

    set_attribute(Schedule, "__init__", short_schedule)
    set_attribute(Study, "of", short_study)
