"""Removing the files of a workspace that are of no more use: old caches, dead drafts, and the start of long logs."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nqtm.disk import bytes_in
from nqtm.files import DRAFTS, remove
from nqtm.workspace import Workspace

# Each retraining makes its own of these, and the next has other headlines. So only the latest few can be of use.
_OF_ONE_RUN = {"select", "preprocess", "train", "identify", "evaluate", "compare", "versions", "checkpoints"}
# A folder of another name is not ours, and neither is the UI that a running server reads.
CACHES = _OF_ONE_RUN | {"cell", "score", "layout", "vectors", "downloads", "references", "embeddings"}
_LOGS = ("prefect", "mlflow", "worker", "deploy")
LATEST = 3
_DAY = 86_400
DRAFT_SECONDS = 3600  # A younger draft may be that of a command that takes no lock.
LOG_BYTES = 5_000_000


def stale_files(workspace: Workspace, keep_days: int, *, all_caches: bool) -> list[Path]:
    """The caller holds the locks of the pipeline and of grids."""
    stale = []
    for kind in (workspace.cache / name for name in sorted(CACHES)):
        of_one_run = kind.name in _OF_ONE_RUN
        # Indexing a reference can take hours, so the last one stays however seldom it is used.
        kept = 0 if all_caches else LATEST if of_one_run else int(kind == workspace.references)
        seconds = 0 if all_caches or of_one_run else keep_days * _DAY
        for entry in sorted(_entries(workspace, kind), key=_age)[kept:]:
            if _age(entry) >= seconds:
                stale += [entry, *entry.parent.glob(f"{entry.name}.json")]  # With Prefect's record of it.
        stale += [draft for draft in _within(workspace, kind, DRAFTS) if all_caches or _age(draft) > DRAFT_SECONDS]
    for folder in (workspace.root, workspace.mlflow, workspace.prefect, workspace.logs):
        stale += [draft for draft in folder.glob(DRAFTS) if _age(draft) > DRAFT_SECONDS]
    return stale


def remove_files(paths: list[Path], *, dry_run: bool) -> int:
    """Return the bytes that this frees."""
    freed = sum(map(bytes_in, paths))
    for path in [] if dry_run else paths:
        remove(path)
    return freed


def trim_logs(workspace: Workspace) -> None:
    """In place, since a server keeps its log open. It appends, so it goes on at the new end."""
    for log in (workspace.logs / f"{name}.log" for name in _LOGS):
        if bytes_in(log) > LOG_BYTES:
            with log.open("r+b") as file:
                file.seek(-LOG_BYTES // 2, os.SEEK_END)
                tail = file.read().partition(b"\n")[2]
                file.seek(0)
                file.write(tail)
                file.truncate()


def _within(workspace: Workspace, kind: Path, pattern: str) -> Iterator[Path]:
    return kind.glob(f"*/{pattern}" if kind == workspace.embeddings else pattern)


def _entries(workspace: Workspace, kind: Path) -> Iterator[Path]:
    for entry in _within(workspace, kind, "*"):
        is_record = entry.suffix == ".json" and entry.with_suffix("").exists()
        if not (is_record or entry.match(DRAFTS)):
            yield entry


def _age(path: Path) -> float:
    """Seconds since it was last used: whatever reads a cache touches it."""
    with suppress(FileNotFoundError):
        return max(time.time() - path.stat().st_mtime, 0)
    return 0
