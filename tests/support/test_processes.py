import os
import subprocess
import sys
import time
from contextlib import closing, suppress

import psutil
import pytest

from channelchart.support.processes import LocalWorkers, worker_slot


def test_every_process_gets_a_call_to_each():
    with closing(LocalWorkers(3)) as workers:
        assert len(set(workers.call_each(os.getpid)) - {os.getpid()}) == 3


def test_a_crashed_process_fails_only_its_own_call():
    workers = LocalWorkers(1)
    try:
        with pytest.raises(ChildProcessError, match="died"):
            workers.call(os._exit, 1)
        assert workers.call(abs, -2) == 2
    finally:
        workers.close()


def test_workers_end_when_their_parent_is_killed():
    code = (
        f"import os, sys\nfrom {LocalWorkers.__module__} import LocalWorkers, worker_slot\n"
        "workers = LocalWorkers(1)\nprint(workers.call(os.getpid), flush=True)\nsys.stdin.read()"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    with suppress(psutil.NoSuchProcess):
        deadline = time.monotonic() + 60
        while worker.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_each_worker_knows_its_slot():
    workers = LocalWorkers(2)
    try:
        assert (workers.call_each(worker_slot), worker_slot()) == ([0, 1], 0)
    finally:
        workers.close()
