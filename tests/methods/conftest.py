from dataclasses import replace
from functools import partial

import pytest

from channelchart.methods.auto import chart_start


@pytest.fixture
def set_chart_of_auto(monkeypatch):
    """Changes the settings of the chart that `auto` may train, which its own settings do not reach."""

    def change(**settings):
        for name in ("GEODESIC", "PLAIN"):
            method = getattr(chart_start, name)
            known = {key: value for key, value in settings.items() if key in method.settings.model_fields}
            monkeypatch.setattr(chart_start, name, replace(method, settings=partial(method.settings, **known)))

    return change
