"""How a run ended."""

from datetime import datetime
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, Field

from nqtm.base.records import records_html
from nqtm.errors import HELD
from nqtm.inference.predictor import Topic
from nqtm.retraining.window import Window
from nqtm.sources.urls import redact
from nqtm.store.results import IngestResult
from nqtm.tracking.champion import Champion
from nqtm.workspace import Workspace
from nqtm.workspace.settings import Settings

if TYPE_CHECKING:
    from nqtm.retraining.plan import Plan


class Outcome(BaseModel, frozen=True):
    """How a run ended. `version`, `run_id` and `metrics` are this run's, or the last one's if there was nothing new."""

    status: Literal["promoted", "kept", "waiting", "nothing-new"]
    version: int | None = None
    run_id: str | None = None
    metrics: dict[str, float] = {}
    scored_on: str | None = None
    champion: int | None = None
    held: bool = False
    refused: bool = False  # By the gate.
    reason: str
    headlines: int = 0  # In the window.
    earlier: int = 0  # Those of them that the store held before this run.
    new_topics: list[int] = []
    ended_topics: list[int] = []
    warnings: list[str] = []
    advice: list[str] = []  # How to get better topics.
    saved_settings: dict[str, object] = {}
    ingest: IngestResult | None = None
    until: datetime | None = None  # In a backfill, the newest date that this step saw.
    run_page: str | None = None  # In MLflow's UI, if that runs.
    report_page: str | None = None
    topics: list[Topic] = Field([], exclude=True, repr=False)  # If it trained.
    ended_names: dict[int, str] = Field({}, exclude=True, repr=False)

    def news(self) -> list[str]:
        """The outcome in a sentence or two."""
        line = f"{self.reason[0].upper()}{self.reason[1:]}."
        if self.status == "promoted":
            line = f"Version {self.version} is the champion, since {self.reason}."
        elif self.status == "kept":
            other = "" if self.version == self.champion else f" Version {self.version} is registered beside it."
            line = f"Version {self.champion} stays the champion, since {self.reason}.{other}"
        return [f"{self.status}: {line}", *([HELD.format(self.champion)] if self.held else [])]

    def _repr_html_(self) -> str:
        return records_html(" ".join([*self.news(), *self.warnings]), self.topics)


def without_training(plan: "Plan", reason_to_wait: str | None) -> Outcome | None:
    """The outcome, if there is nothing to train."""
    if plan.last and plan.nothing_new:
        return Outcome(
            status="nothing-new",
            reason=f"the headlines, the settings and the code are those of version {plan.last.version}",
            version=plan.last.version,
            run_id=plan.last.id,
            metrics=plan.last.metrics,
            scored_on=plan.last.scored_on,
            refused=plan.still_refused,
        )
    return Outcome(status="waiting", reason=reason_to_wait) if reason_to_wait else None


def conclude(
    outcome: Outcome,
    workspace: Workspace,
    settings: Settings,
    window: Window,
    ingested: IngestResult,
    champion: Champion | None,
) -> Outcome:
    """Save the settings that were given, unless they came to nothing, and add what every outcome has."""
    saved = {} if outcome.refused or outcome.status == "waiting" else workspace.keep_settings(settings)
    if "reference" in saved:
        saved["reference"] = redact(settings.reference)
    return outcome.model_copy(
        update={
            "champion": champion.version.number if champion else None,
            "held": bool(champion and champion.held),
            "headlines": window.size,
            "earlier": int(window.column("ingest").ne_missing(ingested.ingest).sum()),
            "ingest": ingested,
            "saved_settings": saved,
        }
    )
