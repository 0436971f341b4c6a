"""How each kind of run last ended. Prefect knows too, but only while a server stands."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from nqtm.base.files import replacing
from nqtm.errors import one_line
from nqtm.workspace import Workspace

Kind = Literal["pipeline", "poll", "gc"]
SCHEDULED = "auto-scheduled"  # Prefect's tag of a run that a schedule made.


class Entry(BaseModel, frozen=True):
    state: Literal["running", "completed", "failed", "cut short"]
    started: datetime
    ended: datetime | None = None
    message: str = ""


@contextmanager
def journalled(workspace: Workspace, kind: Kind) -> Iterator[Callable[[str], None]]:
    """Be the only run of this kind, and note how it ends. The function that is yielded takes its last word."""
    said = [""]
    with workspace.lock(kind):
        started = datetime.now(UTC)
        _write(workspace, kind, Entry(state="running", started=started))
        try:
            yield said.append
        except Exception as error:
            failed = Entry(state="failed", started=started, ended=datetime.now(UTC), message=one_line(error))
            _write(workspace, kind, failed)
            raise
        _write(workspace, kind, Entry(state="completed", started=started, ended=datetime.now(UTC), message=said[-1]))


def last_entry(workspace: Workspace, kind: Kind) -> Entry | None:
    busy = workspace.is_locked(kind)
    try:
        entry = Entry.model_validate_json(_file(workspace, kind).read_bytes())
    except (OSError, ValueError):  # It is only a log, and the next run writes it anew.
        return None
    if entry.state == "running" and not (busy or workspace.is_locked(kind)):
        return entry.model_copy(update={"state": "cut short"})
    return entry


def _file(workspace: Workspace, kind: Kind) -> Path:
    return workspace.logs / f"last-{kind}.json"


def _write(workspace: Workspace, kind: Kind, entry: Entry) -> None:
    # A full disk must not stop the very run that would free it.
    with suppress(OSError), replacing(_file(workspace, kind)) as draft:
        draft.write_text(entry.model_dump_json(), encoding="utf-8")
