"""A head start for a workspace's first run, which would else keep one core busy with Prefect and MLflow.

A process of its own reads the same files into a scratch store, preprocesses and trains. The tasks then take its folders
in place of doing the same work. They go by the cache's keys, so a head start that guessed wrong is only wasted.
"""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock

from nqtm.base.files import StageOutput, content_hash, replacing
from nqtm.base.options import ReadOptions
from nqtm.base.process import usable_cores
from nqtm.retraining.window import open_window, write_window
from nqtm.retraining.work import Work
from nqtm.workspace import Workspace

MOST_BYTES = 5_000_000  # Of the files. Beyond this, reading them twice would cost more than it saves.


def request(workspace: Workspace, sources: Sequence[str], options: ReadOptions, flags: Mapping[str, Any]) -> str | None:
    """What to start this module with, if that is of use. Long trainings are left to the flow, which shows progress."""
    settings, files = workspace.settings(**flags), list(map(Path, sources))
    if workspace.store.exists() or settings.sources or settings.preset != "default" or usable_cores() < 2:
        return None
    if not files or not all(map(Path.is_file, files)) or sum(file.stat().st_size for file in files) > MOST_BYTES:
        return None
    chosen = {name: value for name, value in flags.items() if name != "reference"}
    return json.dumps([str(workspace.root), sources, asdict(options), chosen])


def work_ahead(workspace: Workspace, sources: Sequence[str], options: ReadOptions, flags: Mapping[str, Any]) -> None:
    from nqtm.retraining.steering import subjects_for_training
    from nqtm.retraining.training import preprocessing, training
    from nqtm.store.ingest import ingest

    settings = workspace.settings(**flags)
    with _lock(workspace), TemporaryDirectory() as scratch:
        ingest(store := Workspace(Path(scratch)), sources, options)
        write_window(store.root, store, settings.window_days, None)
        window = open_window(StageOutput(store.root, ""))
        corpus = _leave(workspace, preprocessing(settings, window))
        _leave(workspace, training(workspace, settings, window, corpus, None, subjects_for_training(workspace)))


def take_over(workspace: Workspace, folder: Path, draft: Path) -> bool:
    """Move what a head start left for the cache's `folder` into the empty `draft`. It waits for one that works."""
    if folder.parent.name not in ("preprocess", "train"):
        return False
    with _lock(workspace):
        if found := (left := _left_for(folder)).is_dir():
            left.replace(draft)
    return found


def _leave(workspace: Workspace, work: Work) -> StageOutput:
    with replacing(left := _left_for(work.folder(workspace))) as draft:
        draft.mkdir()
        work.write(draft)
    return StageOutput(left, content_hash(left))


def _left_for(folder: Path) -> Path:
    return folder.with_suffix(".early")


def _lock(workspace: Workspace) -> FileLock:
    return FileLock(workspace.locks / "head-start.lock")


if __name__ == "__main__":
    root, files, reading, given = json.loads(sys.argv[1])
    work_ahead(Workspace(Path(root)), files, ReadOptions(**reading), given)
