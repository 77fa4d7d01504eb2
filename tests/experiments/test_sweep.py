import csv
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import channelchart as cc
from channelchart.experiments.sweep import running, workers


def own(measurements, seed):
    return cc.fit(measurements, "fingerprint", settings={"neighbours": 2 + seed})


PLAN = {
    "scenarios": ["vanilla-los"],
    "methods": ["fad", own],
    "seeds": 2,
    "scores": [],
    "set": {"users": {"count": 300}, "fit.steps": 20, "fit.layers": [8]},
    "grid": {"radio.snr_db": [0, 20]},
}
MINE = Path(__file__).with_name("mine.py")
WITH_A_FILE = PLAN | {"methods": [*PLAN["methods"], f"{MINE}:centre"]}


class InProcess:
    """Workers that note what they are asked to do."""

    slots = 1

    def __init__(self, calls):
        self.calls = calls

    def call(self, function, *arguments):
        self.calls.append(function.__name__)
        return function(*arguments)

    def numbering(self):
        return int

    def close(self):
        pass


@pytest.fixture
def calls(monkeypatch):
    calls = []
    monkeypatch.setattr(running, "MachineWorkers", lambda slots: InProcess(calls))
    return calls


@pytest.fixture(scope="module")
def on_two_processes(tmp_path_factory):
    return cc.sweep(WITH_A_FILE, tmp_path_factory.mktemp("sweep"), workers=2)


def test_each_dataset_is_simulated_once_and_results_do_not_depend_on_the_workers(calls, on_two_processes, tmp_path):
    result = cc.sweep(WITH_A_FILE, tmp_path)
    assert (calls.count("_simulate"), calls.count("_score"), result.failures) == (4, 12, [])
    assert (tmp_path / "results.csv").read_text() == (on_two_processes.folder / "results.csv").read_text()


def test_a_sweep_resumes_and_reruns_only_what_a_change_touches(calls, tmp_path):
    first = cc.sweep(PLAN, tmp_path)
    next((tmp_path / "runs").glob("*.json")).write_text('{"sco')
    resumed = cc.sweep(PLAN, tmp_path)
    assert (resumed.computed, resumed.rows) == (1, first.rows)
    assert cc.sweep(PLAN | {"set": PLAN["set"] | {"fit.steps": 21}}, tmp_path).computed == 4
    assert cc.sweep(PLAN | {"grid": {"radio.snr_db": [0, 21]}}, tmp_path).computed == 4


def test_a_changed_input_file_is_noticed(calls, small_dataset, tmp_path):
    plan = {"scenarios": [str(tmp_path / "d.h5")], "methods": ["fingerprint"], "scores": []}
    for data, computed in ((small_dataset, 1), (small_dataset, 0), (small_dataset.rows(slice(200)), 1)):
        data.save(tmp_path / "d.h5", force=True)
        assert cc.sweep(plan, tmp_path / "out").computed == computed


def test_a_dataset_that_is_replaced_during_a_sweep_is_not_filed_as_the_old_one(small_dataset, tmp_path, monkeypatch):
    path, plan = tmp_path / "d.h5", {"scenarios": [str(tmp_path / "d.h5")], "methods": ["fingerprint"], "scores": []}
    small_dataset.save(path)

    def replace_it(slots):
        small_dataset.rows(slice(200)).save(path, force=True)
        return InProcess([])

    monkeypatch.setattr(running, "MachineWorkers", replace_it)
    assert "was changed during the sweep" in cc.sweep(plan, tmp_path).failures[0]["error"]
    small_dataset.save(path, force=True)
    monkeypatch.setattr(running, "MachineWorkers", lambda slots: InProcess([]))
    expected = cc.evaluate(cc.fit(small_dataset, "fingerprint"), small_dataset)["mean_m"]
    assert cc.sweep(plan, tmp_path).rows[0]["mean_m"] == expected


def test_an_own_method_runs_under_labels_and_again_when_its_source_changes(calls, small_dataset, tmp_path):
    small_dataset.save(tmp_path / "d.h5")
    (tmp_path / "mine.py").write_text(MINE.read_text())
    (plan := tmp_path / "s.toml").write_text(
        'scenarios = ["d.h5"]\nseeds = 2\nscores = []\n'
        '[methods]\nnear = "mine.py:centre"\nfar = {method = "mine.py:centre", shift = 1e4}\nfingerprint = {}'
    )
    result = cc.sweep(plan)
    errors = result.over_seeds("mean_m")
    assert errors["d.h5", "near"][0] < 100 and errors["d.h5", "far"][0] == pytest.approx(2**0.5 * 1e4, rel=0.01)
    assert "* near and far located with the file's anchors and tracks" in str(result)
    times = list(csv.DictReader((result.folder / "times.csv").read_text().splitlines()))
    assert len(times) == 6 and all(float(row["fit_s"]) > 0 < float(row["locate_s"]) for row in times)
    assert "far$^*$ &" in (result.folder / "results.tex").read_text()
    assert "d.h5,mean_m,near,far,-14" in (result.folder / "differences.csv").read_text()
    assert cc.sweep(plan).computed == 0
    (tmp_path / "mine.py").write_text(MINE.read_text().replace("+ shift", "- shift"))
    assert cc.sweep(plan).computed == 4


def test_a_failed_run_is_recorded_while_the_others_go_on(calls, cli, tmp_path):
    (plan := tmp_path / "s.toml").write_text(
        'scenarios = ["vanilla-los"]\nmethods = ["fingerprint"]\nset.users.count = 300\ngrid.anchors = [0, 0.2]'
    )
    assert cli("sweep", plan).code == 1
    failed, passed = (tmp_path / "s-results/results.csv").read_text().splitlines()[1:]
    assert ",failed," in failed and "anchor" in failed and ",ok," in passed
    assert (tmp_path / "s-results/mean_m.pdf").exists()


@pytest.mark.parametrize(
    ("line", "error"), [("1 / 0", "ZeroDivisionError: division by zero"), ("exit(3)", "SystemExit: 3")]
)
def test_a_bug_in_an_own_method_is_reported_with_its_line(calls, small_dataset, tmp_path, line, error):
    small_dataset.save(tmp_path / "d.h5")
    (tmp_path / "bug.py").write_text(f"from sys import exit\ndef part():\n    {line}\nours = lambda *given: part()")
    plan = {"scenarios": [str(tmp_path / "d.h5")], "methods": [f"{tmp_path}/bug.py:ours"], "scores": []}
    assert [row["error"] for row in cc.sweep(plan, tmp_path).failures] == [f"{error} (bug.py, line 3, in part)"]


def test_a_table_that_was_edited_is_not_replaced(calls, tmp_path):
    plan = PLAN | {"methods": ["fad"], "seeds": 1}
    cc.sweep(plan, tmp_path)
    (tmp_path / "results.csv").write_text("my notes")
    with pytest.raises(cc.InputError, match="--force"):
        cc.sweep(plan, tmp_path)
    assert (tmp_path / "results.csv").read_text() == "my notes"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grid": {"radio.snr": [1]}}, "snr_db"),
        ({"methods": ["fadd"]}, "Did you mean 'fad'"),
        ({"seeds": 10**9}, "number of runs"),
        ({"scores": ["../x"]}, "no score"),
    ],
)
def test_a_bad_plan_is_refused_before_any_run(calls, tmp_path, change, message):
    with pytest.raises(cc.InputError, match=message):
        cc.sweep(PLAN | change, tmp_path)
    assert not calls


@pytest.mark.slow
def test_a_cluster_gives_the_same_results_although_a_worker_is_killed(on_two_processes, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, ThreadPoolExecutor(1) as background:
        doomed = cluster.workers[0]
        doomed.close_gracefully()  # Only so that it is not replaced.
        running_sweep = background.submit(cc.sweep, WITH_A_FILE, tmp_path, scheduler=cluster.scheduler_address)
        while not (cluster.scheduler.workers[doomed.worker_address].processing or running_sweep.done()):
            time.sleep(0.01)
        os.kill(doomed.pid, signal.SIGKILL)
        assert not running_sweep.done()
        assert running_sweep.result().rows == on_two_processes.rows


@pytest.fixture
def threaded_cluster():
    """Three workers in this process."""
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 3, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(processes=False, protocol="tcp", **options) as cluster:
        yield cluster


def test_a_sweep_ends_once_all_workers_are_lost(threaded_cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "WORKER_TIMEOUT_S", 0.3)
    monkeypatch.setattr(workers, "CHECK_INTERVAL_S", 0.05)

    class LostAfterTheFirstCheck(workers.ClusterWorkers):
        def __init__(self, address, slots):
            super().__init__(address, 1)
            submit = self._client.submit

            def lose_and_submit(*arguments, **options):
                self._client.retire_workers(list(self._client.nthreads()))
                return submit(*arguments, **options)

            self._client.submit = lose_and_submit

    monkeypatch.setattr(running, "ClusterWorkers", LostAfterTheFirstCheck)
    result = cc.sweep(PLAN, tmp_path, scheduler=threaded_cluster.scheduler_address)
    assert len(result.failures) == 8 and all("has had no workers" in row["error"] for row in result.failures)


def test_a_sweep_says_so_if_its_scheduler_is_lost(threaded_cluster, tmp_path, monkeypatch):
    def connect_and_lose(address, slots):
        pool = workers.ClusterWorkers(address, slots)
        threaded_cluster.close()
        return pool

    monkeypatch.setattr(workers, "CONNECT_TIMEOUT_S", 1)
    monkeypatch.setattr(running, "ClusterWorkers", connect_and_lose)
    result = cc.sweep(PLAN, tmp_path, scheduler=threaded_cluster.scheduler_address)
    assert len(result.failures) == 8 and all("was lost" in row["error"] for row in result.failures)


def test_the_workers_of_a_host_have_different_numbers(threaded_cluster):
    pool = workers.ClusterWorkers(threaded_cluster.scheduler_address, None)
    with threaded_cluster.get_client() as client:
        numbers = [client.submit(pool.numbering(), workers=[name], pure=False).result() for name in client.nthreads()]
    pool.close()
    assert sorted(numbers) == [0, 1, 2]
    machine = workers.MachineWorkers(2)
    assert machine.call_each(machine.numbering()) == [0, 1]
    machine.close()


@pytest.mark.parametrize(("device", "expected"), [("auto", [0, 1, 2, 0]), ("cpu", []), ("cuda:1", [])])
def test_workers_take_the_gpus_in_turn(small_dataset, tmp_path, monkeypatch, device, expected):
    chosen, pool, numbers = [], InProcess([]), iter(range(4))
    pool.numbering = lambda: numbers.__next__
    monkeypatch.setattr(running, "MachineWorkers", lambda slots: pool)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    small_dataset.save(tmp_path / "d.h5")
    plan = {"scenarios": [str(tmp_path / "d.h5")], "methods": ["fingerprint"], "seeds": 4, "scores": []}
    assert not cc.sweep(plan, tmp_path, device=device).failures
    assert chosen == expected
