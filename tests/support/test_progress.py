import sys

import channelchart as cc
from channelchart.support import progress


def work():
    with progress.task("Working", 4) as advance:
        advance()
        advance(amount=2)


def test_a_log_gets_plain_lines_and_only_when_asked(capsys, monkeypatch):
    monkeypatch.setattr(progress, "LOG_INTERVAL_S", -1)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    work()
    assert not capsys.readouterr().err
    with cc.show_progress():
        work()
    assert capsys.readouterr().err == "Working: 25%\nWorking: 75%\n"


def test_a_terminal_gets_a_bar(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with cc.show_progress():
        work()
    assert "━" in capsys.readouterr().err
