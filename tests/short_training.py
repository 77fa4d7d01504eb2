"""For the notebooks and the examples of the docs, which must run but are not scored."""

from channelchart.charting.training import Schedule


def shorten(set_attribute, most_steps=10):
    """Cuts every training short."""
    full = Schedule.__init__

    def short(self, steps, *rest, **named):
        full(self, min(steps, most_steps), *rest, **named)

    set_attribute(Schedule, "__init__", short)
