"""A real `dask scheduler` with two `dask worker` processes, all on loopback."""

import json
import operator
import os
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

import prospect
from prospect.cli import app
from prospect.errors import InputError
from prospect.workers import Workers
from tests.districts import read_map
from tests.evidence.scenes import NUMBERED, desert
from tests.gis.making import write_raster
from tests.pipeline.running import assert_same, mapped, ranks

distributed = pytest.importorskip("distributed")
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, stderr=log))
            stack.callback(process.kill)
            return process

        log = stack.enter_context((folder / "log.txt").open("w"))
        start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        options = (
            "--scheduler-file",
            "scheduler.json",
            "--nthreads",
            "1",
            "--no-nanny",
            "--local-directory",
            ".",
        )
        workers = [start("worker", *options) for _ in range(2)]
        file, deadline = folder / "scheduler.json", time.monotonic() + 60
        while not (file.exists() and file.read_text().endswith("}")) and time.monotonic() < deadline:
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        client = stack.enter_context(distributed.Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=60)
        yield SimpleNamespace(address=address, client=client, workers=workers)


def tasks_done(cluster):
    return cluster.client.run(lambda dask_worker: dask_worker.state.executed_count)


def test_a_scheduler_gives_the_local_results(cluster, district, full, tmp_path):
    result = prospect.run(district.recipe, tmp_path, scheduler=cluster.address, chunk=32)
    for name in full.map_names:
        assert_same(read_map(tmp_path / f"{name}.tif"), read_map(full.folder / f"{name}.tif"))
    assert result.metrics["validation"] == full.metrics["validation"]
    assert result.targets.equals(full.targets) and min(tasks_done(cluster).values()) > 5


def test_the_callers_own_client_is_used_and_left_open(cluster, district, full, tmp_path):
    before = sum(tasks_done(cluster).values())
    with distributed.Client(cluster.address) as client:
        assert_same(mapped(district.recipe, tmp_path), ranks(full))
        assert sum(tasks_done(cluster).values()) > before + 10 and client.status == "running"
        assert_same(prospect.feature_stack(district.recipe, chunk=64).noise_value.values, district.noise)


def test_imagery_and_detection_run_on_the_workers(cluster, district, tmp_path):
    write_raster(district.folder / "scene.tif", desert(80, 100), district.grid)
    scene = {"kind": "imagery", "path": "scene.tif", "bands": NUMBERED}
    relief = district.layers()["noise"] | {"detect": ["lineaments", "rings"]}
    recipe = district.variant(layers={"scene": scene, "relief": relief})
    found = mapped(recipe, tmp_path / "there", scheduler=cluster.address)
    assert_same(found, mapped(recipe, tmp_path / "here"))


def test_what_is_shared_is_sent_once(cluster):
    class Model:
        def __reduce__(self):
            sent["times"] += 1
            return float, (2,)

    sent = Counter()
    assert Workers(1, cluster.client).map("Testing", pow, Model(), range(40)) == [2**n for n in range(40)]
    assert sent["times"] == 1


def test_an_error_on_a_worker_reaches_the_user_plainly(cluster, district, tmp_path):
    (district.folder / "cut.tif").write_bytes((district.folder / "noise.tif").read_bytes()[:9000])
    recipe = district.variant(layers=district.layers(noise={"kind": "surface", "path": "cut.tif"}))
    result = CliRunner().invoke(
        app, ["run", str(recipe), "--out", str(tmp_path), "--scheduler", cluster.address]
    )
    assert result.exit_code == 2 and "cut.tif cannot be read" in result.output
    assert len(result.output.splitlines()) == 1


def test_workers_that_lack_the_folder_or_this_version_are_refused(cluster, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="Not every Dask worker can see"):
        Workers(1, cluster.client).require_shared(tmp_path / "elsewhere")
    monkeypatch.setattr(prospect, "__version__", "99")
    with pytest.raises(InputError, match="has Prospect 99"):
        Workers(1, cluster.client).require_shared(tmp_path)


def test_a_worker_killed_midway_changes_nothing(cluster, district, full, tmp_path):
    def kill_one(stage, done, total):
        if (stage, done) == ("Scoring the ground", 2):
            cluster.workers[0].kill()

    found = mapped(district.recipe, tmp_path, scheduler=cluster.address, chunk=16, progress=kill_one)
    assert cluster.workers[0].poll() is not None and len(tasks_done(cluster)) == 1
    assert_same(found, ranks(full))


def test_a_scheduler_that_does_not_answer_is_an_input_error(district, tmp_path, monkeypatch):
    monkeypatch.setattr("prospect.workers._CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved, pytest.raises(InputError, match="No Dask scheduler answers"):
        reserved.bind(("127.0.0.1", 0))
        mapped(district.recipe, tmp_path, scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")


def test_a_scheduler_with_no_workers_is_not_waited_on_for_ever(district, tmp_path, monkeypatch):
    monkeypatch.setattr("prospect.workers._FIRST_WORKER_SECONDS", 0.2)
    empty = distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with empty, pytest.raises(InputError, match="had no free worker"):
        mapped(district.recipe, tmp_path, scheduler=empty.scheduler_address)


def test_workers_that_keep_dying_give_a_plain_error():
    options = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(**options, scheduler_kwargs={"allowed_failures": 0}) as fragile:
        client = distributed.Client(fragile, set_as_default=False)
        with client, pytest.raises(InputError, match="too little memory"):
            Workers(client=client).map("Dying", operator.call, os._exit, [1])
