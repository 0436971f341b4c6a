"""The stages, called with no Prefect."""

import sys
from datetime import UTC, datetime

import pytest

from nqtm.base.code import reached
from nqtm.base.files import StageOutput, content_hash
from nqtm.base.options import ReadOptions
from nqtm.inference.predictor import read_topics
from nqtm.retraining import head_start
from nqtm.retraining.scores import read_comparison, read_scores, write_comparison, write_scores
from nqtm.retraining.training import preprocessing, training, write_corpus, write_identified, write_model
from nqtm.retraining.work import Work
from nqtm.topics.lineage import Lineage
from nqtm.tracking.provenance import Provenance, StoredVersion, Version
from nqtm.workspace import Workspace

STAGES = ["corpus", "trained", "model", "scores", "retrained", "second", "comparison"]


@pytest.fixture(scope="module")
def done(window, tmp_path_factory):
    """Two passes over one window: each stage's folder, and the functions that ran but are not in its key."""
    workspace, folders, strays = Workspace(tmp_path_factory.mktemp("stages")), {}, {}

    def do(name, work):
        ran, folders[name] = set(), workspace.root / name
        folders[name].mkdir()
        sys.setprofile(
            lambda frame, event, _: (
                event == "call" and ran.add((frame.f_globals.get("__name__", ""), frame.f_code.co_qualname))
            )
        )
        try:
            work.write(folders[name])
        finally:
            sys.setprofile(None)
        ours = {
            (module, name.partition(".")[0])
            for module, name in ran
            if module.startswith("nqtm.") and not name.startswith(("<", "__create_fn__"))
        }
        # Importing a module runs the body of each of its classes.
        imported = {module for module, name in ran if name == "<module>"}
        called = {
            (module, name)
            for module, name in ours
            if not (module in imported and (module, name) in ran and name.lstrip("_")[0].isupper())
        }
        strays[name] = called - reached(work.code) - {("nqtm.retraining.work", "Work")}
        return StageOutput(folders[name], content_hash(folders[name]))

    settings = workspace.settings(topics=6)
    corpus = do("corpus", preprocessing(settings, window))
    trained = do("trained", training(workspace, settings, window, corpus, None))
    model = do("model", Work.of("identify", [], write_identified, trained.folder, window, corpus.folder, None, 40))
    do("scores", Work.of("evaluate", [], write_scores, model.folder, window, corpus.folder, "", workspace.references))
    provenance = Provenance.model_construct(model=trained.digest, ingested=window.ingested, oldest=None, newest=None)
    champion = StoredVersion(Version(1, "run", datetime.now(UTC), provenance), model.folder)
    again = do("retrained", training(workspace, settings, window, corpus, champion))
    do("second", Work.of("identify", [], write_identified, again.folder, window, corpus.folder, champion, 46))
    do("comparison", Work.of("compare", [], write_comparison, again.folder, window, corpus.folder, champion))
    return folders, strays


def test_a_window_becomes_a_scored_model_whose_ids_last(done):
    folders, _ = done
    assert [topic.id for topic in read_topics(folders["model"])] == list(range(40, 46))
    scores = read_scores(folders["scores"]).assessment
    assert scores.reference == "the training texts" and scores.npmi > scores.random_npmi
    assert len(Lineage.load(folders["second"]).of_kind("continued")) >= 5
    assert read_comparison(folders["comparison"]).new == 0


@pytest.mark.parametrize("stage", STAGES)
def test_a_stages_key_holds_all_the_code_that_it_ran(done, stage):
    assert done[1][stage] == set()


@pytest.mark.parametrize(
    ("stage", "strangers"),
    [
        (write_corpus, ("nqtm.model", "nqtm.topics", "nqtm.store", "nqtm.sources", "nqtm.evaluation")),
        (write_model, ("nqtm.news", "nqtm.topics.lineage", "nqtm.store", "nqtm.sources", "nqtm.evaluation")),
        (write_scores, ("nqtm.model.training", "nqtm.evaluation.report", "nqtm.evaluation.gate", "nqtm.news")),
    ],
)
def test_and_none_of_other_parts(stage, strangers):
    assert {place for place in reached(stage) if place[0].startswith(strangers)} == set()


def test_a_head_start_leaves_what_the_stages_would_write(done, news, window, tmp_path):
    workspace, files = Workspace(tmp_path / "workspace"), [str(news["late"])]
    head_start.work_ahead(workspace, files, ReadOptions(), {"topics": 6})
    settings, folders = workspace.settings(topics=6), done[0]
    corpus = StageOutput(folders["corpus"], content_hash(folders["corpus"]))
    works = {"corpus": preprocessing(settings, window), "trained": training(workspace, settings, window, corpus, None)}
    for name, work in works.items():
        (draft := tmp_path / name).mkdir()
        assert head_start.take_over(workspace, work.folder(workspace), draft)
        assert content_hash(draft) == content_hash(folders[name])
    other = training(workspace, workspace.settings(topics=7), window, corpus, None)
    assert not head_start.take_over(workspace, other.folder(workspace), tmp_path)


def test_only_a_first_run_on_small_files_gets_a_head_start(news, tmp_path, monkeypatch):
    monkeypatch.setattr(head_start, "usable_cores", lambda: 2)
    workspace, files = Workspace(tmp_path), [str(news["late"])]
    assert "s3cr3t" not in head_start.request(workspace, files, ReadOptions(), {"reference": "http://a.test/s3cr3t"})
    assert not head_start.request(workspace, [*files, "http://a.test/feed"], ReadOptions(), {})
    assert not head_start.request(workspace, files, ReadOptions(), {"preset": "paper"})
    workspace.store.mkdir()
    assert not head_start.request(workspace, files, ReadOptions(), {})
