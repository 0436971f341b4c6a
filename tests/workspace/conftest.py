import logging

import pytest

from nqtm.base.files import StageOutput, content_hash, replacing
from nqtm.store.ingest import ingest
from nqtm.workspace import Workspace


@pytest.fixture
def retrain(monkeypatch):
    """The pipeline's own pass, with each task as the plain function that it wraps, and no report."""
    from prefect import Task

    from nqtm.flows import pipeline
    from nqtm.tasks import retraining as tasks

    def at_once(workspace, work):
        with replacing(folder := work.folder(workspace)) as draft:
            draft.mkdir()
            work.write(draft)
        return StageOutput(folder, content_hash(folder))

    for name, task in vars(tasks).items():
        if isinstance(task, Task):
            monkeypatch.setattr(tasks, name, task.fn)
    monkeypatch.setattr("nqtm.tasks.wrapping.get_run_logger", logging.getLogger)
    monkeypatch.setattr(tasks, "cached", at_once)
    monkeypatch.setattr(tasks, "report", lambda workspace, settings, outcome, duplicates: outcome)

    def retrain(project, **flags):
        workspace = Workspace(project.workspace)
        settings = workspace.settings(**flags)
        return pipeline.retrain(workspace, settings, ingest(workspace, []), fresh=False, may_wait=False)

    return retrain
