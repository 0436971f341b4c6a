import subprocess
import sys
from collections import namedtuple
from datetime import datetime
from types import SimpleNamespace

import pytest

from nqtm import InputError
from nqtm.deployments.servers import Deployed
from nqtm.errors import ServiceError
from nqtm.workspace import Workspace, disk
from nqtm.workspace.journal import journalled

KILLED = """
import os, pathlib, sys
from nqtm.workspace.journal import journalled
from nqtm.workspace import Workspace
with journalled(Workspace(pathlib.Path(sys.argv[1])), "pipeline"):
    os._exit(9)
"""


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path / "nqtm-workspace")
    workspace.save_settings()
    return workspace


@pytest.fixture
def full(monkeypatch):
    monkeypatch.setattr(disk.shutil, "disk_usage", lambda path: namedtuple("Usage", "free")(4_000_000))


def test_a_run_is_a_problem_from_its_failure_to_the_next_success(workspace, call):
    workspace.save_settings(sources=["/news.csv"])
    with pytest.raises(InputError), journalled(workspace, "poll"):
        assert call.json("status")["runs"]["poll"]["last"]["state"] == "running"
        raise InputError("No [bold]such file.")
    assert "Problem: The last poll run failed: No [bold]such file." in call("status", status=1).stdout
    workspace.save_settings(poll="off")
    assert call.json("status")["ok"]
    workspace.save_settings(poll="0 * * * *")
    with journalled(workspace, "poll") as conclude:
        conclude("Added 3 headlines.")
    printed = call("status").stdout
    assert "Added 3 headlines." in printed and "All is well." in printed


def test_a_killed_run_shows_as_cut_short(workspace, call):
    subprocess.run([sys.executable, "-c", KILLED, workspace.root])
    status = call.json("status", status=1)
    assert status["runs"]["pipeline"]["last"]["state"] == "cut short" and not status["ok"]


def test_schedules_that_were_deployed_need_a_server(workspace, call):
    workspace.prefect.mkdir()
    workspace.deployments.touch()
    assert "start `nqtm up`" in call("status", status=1).stdout
    call("schedule", "--retrain", "off")
    assert call.json("status")["ok"]


@pytest.mark.parametrize(
    ("state", "problem"),
    [
        ({"switched_off": True}, "If that is meant, run `nqtm schedule --retrain off`."),
        ({"pool_paused": True}, "The work pool nqtm, or its queue, is paused"),
        (None, "Prefect has no deployment nqtm/full-pipeline"),
    ],
)
def test_a_server_that_will_not_keep_to_the_schedule_is_a_problem(workspace, call, monkeypatch, state, problem):
    workspace.prefect.mkdir()
    workspace.deployments.touch()
    workspace.save_settings(gc="off")
    usual = {"name": "any", "pool": "nqtm", "workers": 1, "next_run": None, "last_fault": None}
    found = {"pipeline": Deployed(**usual, **{"switched_off": False, "pool_paused": False} | state)} if state else {}
    monkeypatch.setattr("nqtm.deployments.status.standing_api", lambda workspace: "http://localhost/api")
    monkeypatch.setattr("nqtm.deployments.status.call_prefect", lambda *arguments: found)
    (told,) = call.json("status", status=1)["problems"]
    assert problem in told


def test_a_disk_that_is_nearly_full_is_a_problem(workspace, call, full):
    assert "only 4.0 MB free" in call("status", status=1).stdout


def test_any_failure_on_a_full_disk_names_the_disk(workspace, full):
    with pytest.raises(ServiceError, match=r"is full \(4.0 MB free\)"), disk.naming_a_full_disk(workspace.root):
        raise RuntimeError("disk I/O error")


@pytest.mark.servers
def test_the_champion_must_load_and_be_young_enough(trained_workspace, call, monkeypatch):
    assert call.json("status", "--max-age", "1d")["champion"]["version"] == 2
    with monkeypatch.context() as patch:
        patch.setattr(
            "nqtm.deployments.status.datetime", SimpleNamespace(now=lambda zone: datetime(2999, 1, 1, tzinfo=zone))
        )
        assert "older than --max-age" in call("status", "--max-age", "1d", status=1).stdout
    for file in trained_workspace.root.rglob("encoder.safetensors"):
        file.write_bytes(b"")
    assert "The champion does not load. The files of version 2 are damaged" in call("status", status=1).stdout
