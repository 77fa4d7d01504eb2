"""Commands that are stopped or starved of disk while they write over an old file."""

import signal
import subprocess
import sys
import time
from contextlib import chdir, contextmanager

import pytest

import channelchart as cc
from channelchart.cli.interrupts import unwind_on_interrupts

resource = pytest.importorskip("resource")
COMMAND = (sys.executable, "-B", "-m", "channelchart")


@contextmanager
def room_for(size_bytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_a_stopped_write_leaves_the_old_file_whole(tmp_path, stop):
    (path := tmp_path / "d.h5").write_text("old")
    words = ["simulate", "vanilla-los", "--set", "users.count=2000000", "radio.snr_db=inf", "-o", path, "--force"]
    # A job that a script started in the background inherits "ignore Ctrl-C", and one under nohup "ignore SIGHUP".
    with subprocess.Popen(
        [*COMMAND, *words],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: [signal.signal(number, signal.SIG_DFL) for number in (signal.SIGINT, signal.SIGHUP)],
    ) as process:
        while not any(partial.stat().st_size > 10**6 for partial in tmp_path.glob(".*partial*")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(stop)
        errors = process.communicate()[1]
    assert path.read_text() == "old"
    if stop != signal.SIGKILL:
        assert (process.returncode, list(tmp_path.iterdir())) == (130, [path])
        assert "Interrupted" in errors and "Traceback" not in errors


@pytest.mark.parametrize(("before", "interrupts"), [(signal.SIG_DFL, 1), (signal.SIG_IGN, 0)])
def test_a_hangup_interrupts_once_and_never_under_nohup(monkeypatch, before, interrupts):
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
    handlers, caught = {signal.SIGTERM: signal.getsignal(signal.SIGTERM)}, 0
    handlers[signal.SIGHUP] = signal.signal(signal.SIGHUP, before)
    unwind_on_interrupts()
    for _ in range(2):
        try:
            signal.raise_signal(signal.SIGHUP)
        except KeyboardInterrupt:
            caught += 1
    for number, handler in handlers.items():
        signal.signal(number, handler)
    assert caught == interrupts


def test_an_interrupt_that_arrives_in_a_finaliser_still_stops_the_command(tmp_path):
    (path := tmp_path / "d.h5").write_text("old")
    script = """if True:
        import signal
        from channelchart.cli.app import main
        from channelchart.dataset import writing

        class Unlucky:
            def __del__(self):
                signal.raise_signal(signal.SIGTERM)

        def append(*arguments, append=writing._append):
            writing._append = append
            [Unlucky(), Unlucky()]
            append(*arguments)

        writing._append = append
        main()
    """
    words = ["simulate", "vanilla-los", "-o", path, "--force"]
    done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True, check=False)
    assert (done.returncode, list(tmp_path.iterdir()), path.read_bytes()) == (130, [path], b"old")
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("simulate vanilla-los", "out.h5"),
        ("fit d.h5 --method fingerprint", "out.safetensors"),
        ("locate m.safetensors d.h5", "out.csv"),
        ("plot d.h5", "out.png"),
    ],
)
def test_a_full_disk_gets_one_message_and_leaves_the_old_file_whole(cli, tmp_path, small_dataset, line, name):
    small_dataset.save(tmp_path / "d.h5")
    cc.fit(small_dataset, "fingerprint").save(tmp_path / "m.safetensors")
    (tmp_path / name).write_text("old")
    with chdir(tmp_path), room_for(4000):
        done = cli(*line.split(), "-o", name, "--force")
    assert (done.code, (tmp_path / name).read_text(), len(list(tmp_path.iterdir()))) == (2, "old", 3)
    assert name in done.err


def test_a_disk_that_fills_at_the_end_of_a_dataset(tmp_path, small_dataset):
    """In a process of its own, since HDF5 could crash as that ends."""
    small_dataset.save(tmp_path / "d.h5")
    script = f"""if True:
        import resource, channelchart as cc
        data = cc.load_dataset("d.h5")
        for missing_bytes in (1, 3000, 20_000):
            room = {(tmp_path / "d.h5").stat().st_size} - missing_bytes
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
            try:
                data.save("d.h5", force=True)
            except OSError:
                print("refused")
    """
    assert subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path, text=True) == "refused\n" * 3
    assert (len(cc.load_dataset(tmp_path / "d.h5")), len(list(tmp_path.iterdir()))) == (300, 1)


def test_a_file_that_a_users_code_leaves_open_is_flushed(tmp_path, small_dataset):
    small_dataset.save(tmp_path / "d.h5")
    cc.fit(small_dataset, "pca").save(tmp_path / "m.safetensors")
    (tmp_path / "mine.py").write_text("class Log:\n    file = open('log.txt', 'w')\n\nLog.file.write('kept')\n")
    words = "locate m.safetensors d.h5 -o p.csv --code mine.py"
    subprocess.run([*COMMAND, *words.split()], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "log.txt").read_text() == "kept"
