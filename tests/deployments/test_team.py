"""Servers that a team runs itself: both on PostgreSQL, MLflow serving the artifacts, and Prefect with a password."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from nqtm.deployments.service import Endpoint, Service
from nqtm.workspace import Workspace

pytestmark = pytest.mark.operations

SECRET = "h1dd3n"  # Every password and token below holds it.
LOGIN = f"team:{SECRET}-prefect"


@pytest.fixture(scope="module")
def postgres():
    """The address of a server with the databases prefect and mlflow, and a function that dumps one."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), *filter(None, [shutil.which("initdb")])]
    if not found:
        pytest.skip("PostgreSQL is not installed")
    programs, port = Path(found[0]).resolve().parent, Endpoint().claim("port").port
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as scratch:

        def run(program, *arguments):
            command = [programs / program, *arguments]
            return subprocess.run(command, user=user, cwd=scratch, check=True, capture_output=True, text=True).stdout

        if user:
            shutil.chown(scratch, user)
        Path(scratch, "password").write_text(f"{SECRET}-database")
        run("initdb", "data", "--username=team", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--no-sync")
        options = f"-p {port} -h 127.0.0.1 -k {scratch} -c fsync=off"
        run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)
        try:
            address = f"team:{SECRET}-database@127.0.0.1:{port}"
            for name in ("prefect", "mlflow"):
                run("psql", f"postgresql://{address}/postgres", "-c", f"CREATE DATABASE {name}")
            yield address, lambda name: run("pg_dump", f"postgresql://{address}/{name}")
        finally:
            run("pg_ctl", "stop", "-D", "data", "-m", "immediate")


@pytest.fixture(scope="module")
def team(postgres, tmp_path_factory):
    (address, dump), folder = postgres, tmp_path_factory.mktemp("team")
    prefect, mlflow = Endpoint().claim("port"), Endpoint().claim("port")
    prefect_settings = {
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"postgresql+asyncpg://{address}/prefect",
        "PREFECT_SERVER_API_AUTH_STRING": LOGIN,
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_SERVER_UI_ENABLED": "false",
    }
    tracking = ["mlflow", "server", "--backend-store-uri", f"postgresql+psycopg2://{address}/mlflow", "--workers", "1"]
    tracking += ["--artifacts-destination", str(folder / "artifacts"), "--port", str(mlflow.port)]
    servers = [
        Service(
            "Prefect server",
            ["prefect", "server", "start", "--port", str(prefect.port)],
            prefect_settings,
            folder / "prefect.log",
            f"{prefect.url}/api/health",
        ),
        Service(
            "MLflow server",
            tracking,
            {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
            folder / "mlflow.log",
            f"{mlflow.url}/health",
        ),
    ]
    with ExitStack() as stack:
        for server in [stack.enter_context(server) for server in servers]:
            server.wait_until_ready()
        env = {
            "PREFECT_API_URL": f"{prefect.url}/api",
            "PREFECT_API_AUTH_STRING": LOGIN,
            "MLFLOW_TRACKING_URI": f"http://team:{SECRET}-mlflow@127.0.0.1:{mlflow.port}",
        }
        yield SimpleNamespace(env=env, dump=dump, artifacts=folder / "artifacts")


def test_the_same_flows_run_there_and_no_secret_is_kept(team, command_in, tmp_path, news):
    nqtm, prefect = (command_in(tmp_path, program, env=team.env) for program in ("nqtm", "prefect"))
    workspace = Workspace(tmp_path / "nqtm-workspace")
    closed = Endpoint().claim("port").url
    workspace.save_settings(topics=6, retrain="off", poll="off", gc="off", keep_versions=1)
    results = [nqtm("run", news["late"], f"{closed}/feed?token={SECRET}-feed")]
    assert "promoted: Version 1" in results[-1].stdout
    results.append(nqtm("schedule", "--training-pool", "gpu"))

    with nqtm.up():
        assert not list(workspace.root.rglob("*.db"))
        results.append(prefect("deployment", "run", "nqtm/full-pipeline", "--param", "topics=7", "--param", "seed=1"))
        results.append(nqtm("status", "--json", status=1))
        assert "No worker of the pool gpu is online." in json.loads(results[-1].stdout)["problems"]
        results.append(prefect("worker", "start", "--pool", "gpu", "--run-once"))
        kept = [(workspace.root / "up.json").read_text(), (tmp_path / "up.log").read_text()]

    assert workspace.settings().topics == 7

    # As if version 1 had never been the champion, which spares training a third to have one that gc may free.
    champions = {"name": "nqtm", "key": "nqtm.champions", "value": "2"}
    tracking = team.env["MLFLOW_TRACKING_URI"]
    httpx.post(f"{tracking}/api/2.0/mlflow/registered-models/set-tag", json=champions, timeout=60).raise_for_status()
    assert nqtm.json("gc", "--all-caches")["versions"] == [1]
    assert len(list(team.artifacts.rglob("encoder.safetensors"))) == len(list(team.artifacts.rglob("report.html"))) == 1
    assert nqtm.json("predict", "-", stdin="Central bank cuts interest rates")[0]["topic"] is not None

    other = ("--workspace", tmp_path / "other")
    assert "set deployment_suffix" in nqtm.refusal("schedule", "--poll", "off", *other)

    kept += [team.dump("prefect"), team.dump("mlflow"), *(result.stdout + result.stderr for result in results)]
    assert "full-pipeline" in kept[2] and "champion" in kept[3]
    assert [line for text in kept for line in text.splitlines() if SECRET in line] == []
    files = [path for folder in (workspace.root, team.artifacts) for path in folder.rglob("*") if path.is_file()]
    assert [path for path in files if SECRET.encode() in path.read_bytes()] == []


def test_a_wrong_password_gets_one_line(team, command_in, tmp_path):
    assert httpx.post(f"{team.env['PREFECT_API_URL']}/flows/filter").status_code == httpx.codes.UNAUTHORIZED
    nqtm = command_in(tmp_path, env=team.env | {"PREFECT_API_AUTH_STRING": f"team:{SECRET}-wrong"})
    (line,) = nqtm("run", "--demo", status=1).stderr.splitlines()
    assert "check PREFECT_API_AUTH_STRING" in line and SECRET not in line
