import html
import shutil

import pytest

from nqtm.retraining.report import report_on
from nqtm.tracking.champion import promote
from nqtm.tracking.registry import open_registry

pytestmark = pytest.mark.servers


def test_it_writes_the_report_that_the_run_logged(trained_workspace, call, tmp_path):
    written = call.json("report", "--output", "new folder/out.html")
    assert (written["output"], written["version"]) == (str(tmp_path / "new folder" / "out.html"), 2)
    (logged,) = (
        path.read_bytes()
        for path in trained_workspace.mlflow.rglob("report.html")
        if b"nqtm, version 2:" in path.read_bytes()
    )
    assert (tmp_path / "new folder" / "out.html").read_bytes() == logged


def test_a_version_that_is_not_the_champion_shows_its_own_topics(trained_workspace, call, tmp_path):
    call("rollback")
    call("report", "--model-version", 2)
    page = html.unescape((tmp_path / "nqtm-report.html").read_text(encoding="utf-8"))
    assert "no longer the champion" in page
    with open_registry(trained_workspace, trained_workspace.settings()) as registry:
        report = report_on(registry, registry.get(2))
    assert all(topic.name in page for topic in report.topics)
    counts = dict(report.subject.headlines["topic"].drop_nulls().value_counts().iter_rows())
    assert counts == {topic.id: topic.size for topic in report.topics if topic.size}


def test_a_refused_version_that_is_promoted_by_hand_says_so_once(trained_workspace):
    with open_registry(trained_workspace, trained_workspace.settings()) as registry:
        client = registry.connection.client
        for tag in registry.get(1).provenance.model_copy(update={"promote": False}).packed_tags().items():
            client.set_model_version_tag("nqtm", "1", *tag)
        before = client.get_model_version("nqtm", "1").description
        for _ in range(2):
            promote(registry, registry.get(1))
        note, _, rest = client.get_model_version("nqtm", "1").description.partition("\n\n")
    assert note.startswith("Promoted by hand")
    assert rest == before


def test_a_champion_that_was_chosen_in_mlflow_shows_its_own_headlines(trained_workspace):
    with open_registry(trained_workspace, trained_workspace.settings()) as registry:
        registry.connection.client.set_registered_model_alias("nqtm", "champion", "1")
        subject = report_on(registry, registry.get()).subject
    assert len(subject.headlines) == subject.preprocessing.read < subject.intake.stored


def test_bad_input_is_refused_and_costs_no_file(trained_workspace, call, tmp_path):
    (tmp_path / "news.csv").write_text("mine")
    assert "is no HTML file" in call.refusal("report", "--output", "news.csv")
    assert (tmp_path / "news.csv").read_text() == "mine"
    assert "is a folder" in call.refusal("report", "--output", ".")
    assert "Cannot write" in call.refusal("report", "--output", "news.csv/report.html")
    assert "has no version 9" in call.refusal("report", "--model-version", 9)
    assert "has no model yet" in call.refusal("report", "--workspace", "elsewhere")
    for scores in list(trained_workspace.mlflow.rglob("scores.json")):
        shutil.rmtree(scores.parent)
    assert "are gone" in call.refusal("report")
    assert not (tmp_path / "nqtm-report.html").exists()
