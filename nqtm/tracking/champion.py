"""What follows from the champion and the user's edits: the served model, every headline's topic, and the trends."""

from datetime import datetime, timedelta

from nqtm.inference.predictor import Predictor
from nqtm.topics.assignments import scan_assignments, update_assignments
from nqtm.topics.editing import read_edits
from nqtm.topics.trends import Period, Trends, find_trends
from nqtm.tracking.registry import Registry


def apply_champion(registry: Registry, until: datetime | None = None) -> None:
    """Bring the served edits and the assignments up to date, if there is a champion."""
    workspace = registry.connection.workspace
    with workspace.lock("assignments"):
        if champion := registry.champion():
            registry.publish_edits(champion)
            predictor = Predictor.load(registry.folder(champion))
            model, since = champion.provenance.files, champion.provenance.oldest
            update_assignments(workspace, predictor, champion.number, model, read_edits(workspace), since, until)


def champion_trends(registry: Registry, by: Period, span: timedelta, timezone: str) -> Trends | None:
    born = registry.lineage(registry.get()).born
    return find_trends(scan_assignments(registry.connection.workspace), by, span, born, timezone)
