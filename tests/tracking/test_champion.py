"""The champion, on the embedded registry and on a server. The alias is moved through MLflow's own client."""

import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import mlflow
import pytest
from mlflow import MlflowClient

from nqtm import InputError, Project, ServiceError, UncheckedWarning
from nqtm.deployments.service import Endpoint, Service
from nqtm.tracking.champion import moved_to
from nqtm.tracking.connection import connect, open_database
from nqtm.tracking.provenance import Provenance, Version
from nqtm.tracking.registry import Registry

TEXTS = ["Central bank cuts interest rates", "Volcanic ash cloud halts flights"]
READS = """
import json, sys
from nqtm import Project
project = Project(sys.argv[1])
topics = project.topics()
project.predict(["Rates rise"]), project.trends(), project.status()
project.headlines(topic=topics[0].id, with_story=False)
print(json.dumps([topics.version, sorted({"mlflow", "prefect", "torch", "sklearn"} & set(sys.modules))]))
"""
servers = pytest.mark.servers


def move_alias(uri, version):
    MlflowClient(uri, uri).set_registered_model_alias("nqtm", "champion", str(version))


def served(workspace):
    with connect(workspace, workspace.settings()):
        return mlflow.pyfunc.load_model("models:/nqtm@champion").predict(TEXTS).to_dict("records")


def read_in_a_new_process(workspace):
    return json.loads(subprocess.run([sys.executable, "-c", READS, workspace.root], stdout=subprocess.PIPE).stdout)


def mlflow_server(workspace):
    endpoint = Endpoint().claim("port")
    command = [
        "mlflow",
        "server",
        "--backend-store-uri",
        open_database(workspace),
        "--port",
        str(endpoint.port),
        "--workers",
        "1",
    ]
    return Service(
        "MLflow",
        command,
        {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
        workspace.logs / "mlflow.log",
        f"{endpoint.url}/health",
    )


def assert_all_follow_a_move_back(workspace, uri, tmp_path):
    project = Project(workspace.root)
    bank, volcano = project.predict(TEXTS)["topic"]
    project.name(bank, "Money")
    assert read_in_a_new_process(workspace) == [2, []]

    move_alias(uri, 1)
    assert project.count(topic=bank) > 0  # Any command will do.
    assert read_in_a_new_process(workspace) == [1, []]
    topics, rows = {topic.id: topic.name for topic in project.topics()}, project.predict(TEXTS)
    assert topics[bank] == rows["name"][0] == "Money" and volcano not in topics
    assert served(workspace) == rows.drop("text").to_dicts()
    assert {topic.id: topic.name for topic in project.trends().topics} == topics
    stored = project.headlines()["text"]
    assert project.count(topic=bank) == (project.predict(stored)["topic"] == bank).sum()
    with pytest.raises(InputError, match=f"No headline has topic {volcano}"):
        project.headlines(topic=volcano)
    report = project.report(tmp_path / "report.html")
    page = report.output.read_text(encoding="utf-8")
    assert report.version == 1 and "Money" in page and f'topic={volcano}"' not in page and f'topic={bank}"' in page

    outcome = project.run(seed=1)
    assert (outcome.status, outcome.version, outcome.champion, outcome.held) == ("kept", 3, 1, True)
    assert (outcome.report_page or "").startswith(uri) == uri.startswith("http")
    move_alias(uri, 3)
    assert [(entry.champion, entry.held) for entry in project.versions()] == [(False, False)] * 2 + [(True, False)]
    assert project.rollback() == 1


@servers
def test_all_follow_the_alias_in_the_embedded_registry(trained_workspace, in_process, tmp_path):
    assert_all_follow_a_move_back(trained_workspace, open_database(trained_workspace), tmp_path)


@servers
def test_all_follow_the_alias_on_a_server_and_reads_outlast_it(
    trained_workspace, in_process, tmp_path, monkeypatch, call
):
    with mlflow_server(trained_workspace) as server:
        server.wait_until_ready()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := server.health_url.removesuffix("/health"))
        assert_all_follow_a_move_back(trained_workspace, uri, tmp_path)
        project = Project(trained_workspace.root)
        before = project.predict(TEXTS)
    shutil.rmtree(trained_workspace.cache)
    with pytest.warns(UncheckedWarning, match="version 1, but nqtm could not check"):
        assert project.predict(TEXTS).equals(before)
    assert "could not check that it is still the champion" in call("topics").stderr
    trained_workspace.save_settings(model_name="other")
    with pytest.raises(ServiceError, match="does not answer"):
        project.topics()


@servers
def test_a_move_back_during_a_run_holds(trained_workspace, in_process, monkeypatch):
    add = Registry.add
    monkeypatch.setattr(Registry, "add", lambda *given: move_alias(open_database(trained_workspace), 1) or add(*given))
    outcome = Project(trained_workspace.root).run(seed=1)
    assert (outcome.status, outcome.version, outcome.champion, outcome.held) == ("kept", 3, 1, True)


@servers
def test_a_version_that_does_not_load_changes_nothing(trained_workspace):
    project, before = Project(trained_workspace.root), trained_workspace.assignments.read_bytes()
    project.topics()
    files = json.loads((trained_workspace.champion / "champion.json").read_bytes())["version"]["provenance"]["files"]
    for file in trained_workspace.root.rglob("encoder.safetensors"):
        if file.parent.name != files:
            file.write_bytes(b"")
    with pytest.raises(InputError, match="version 1 are damaged"):
        project.promote(1)
    assert project.topics().version == 2
    move_alias(open_database(trained_workspace), 1)
    with pytest.raises(InputError, match="version 1 are damaged: promote another"):
        project.topics()
    assert trained_workspace.assignments.read_bytes() == before
    assert project.promote(2) == project.topics().version == 2


@servers
def test_a_workspace_that_only_reads_leaves_the_served_names_alone(trained_workspace, tmp_path, monkeypatch):
    project = Project(trained_workspace.root)
    project.name(project.predict(TEXTS)["topic"][0], "Money")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", open_database(trained_workspace))
    assert Project(tmp_path / "reader").topics().version == 2
    assert served(trained_workspace)[0]["name"] == "Money"


@pytest.mark.parametrize(
    ("to", "champions", "held"),
    [(1, [1, 2, 3], True), (2, [1], True), (3, [1], False), (4, [3], False), (3, [3, 4], True)],
)
def test_a_move_holds_if_it_passes_over_a_version_that_was_promoted(to, champions, held):
    """The gate promoted versions 1 to 3, and refused version 4."""
    versions = [Version(n, "run", datetime.now(UTC), Provenance.model_construct(promote=n < 4)) for n in (1, 2, 3, 4)]
    choice = moved_to(versions[to - 1], champions, versions)
    assert (choice.held, choice.champions) == (held, [*champions, to])
