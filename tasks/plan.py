"""What a run has to do, given what the runs before it did."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from nqtm.evaluation import reference_fingerprint
from nqtm.settings import MODEL_SETTINGS, Settings
from nqtm.sources.urls import redact
from nqtm.tasks.caching import code_hash, fingerprint
from nqtm.tasks.retries import retried
from nqtm.tasks.window import Window
from nqtm.topics.assignments import first_unused_id
from nqtm.tracking.connection import connect
from nqtm.tracking.registry import Registry, Version
from nqtm.tracking.runs import LoggedRun, last_run, read_run
from nqtm.workspace import Workspace

PREPROCESSING_CODE = ("text", "inference", "tasks.train")
TRAINING_CODE = (*PREPROCESSING_CODE, "model", "topics", "embeddings", "continuation", "persistence", "estimator")
SCORING_CODE = ("evaluation", "tasks.evaluate")


@dataclass(frozen=True)
class Stored:
    """A registered version, with its files at hand."""

    version: Version
    folder: Path


@dataclass(frozen=True)
class Plan:
    """The fingerprints are those of `Provenance`."""

    settings: str
    recipe: str
    inputs: str
    last: LoggedRun | None
    repeat: bool  # The last run trained this very model.
    settings_changed: bool  # From the champion's.
    champion: Stored | None
    start: Stored | None
    held: bool
    next_id: int

    @property
    def nothing_new(self) -> bool:
        return self.repeat and self.last is not None and self.last.provenance.inputs == self.inputs

    @property
    def still_refused(self) -> bool:
        """The gate refused this very model, and nobody has promoted it since."""
        if not (self.repeat and self.last and self.champion):
            return False
        return self.last.provenance.refused and self.last.version != self.champion.version.number


@retried
def plan(workspace: Workspace, settings: Settings, window: Window, fresh: bool) -> Plan:
    model_settings = settings.model_dump(include=set(MODEL_SETTINGS))
    recipe = fingerprint(window.texts, model_settings, code_hash(*TRAINING_CODE))
    # A feed that the user added may bring many new subjects at once, which the gate would else take for a flood.
    chosen = fingerprint(model_settings, sorted(map(redact, settings.sources)))
    reference = reference_fingerprint(settings.reference) if settings.reference else None
    with connect(workspace, settings, create=True) as connection:
        registry, last = Registry(connection), last_run(connection)
        if last and last.version is None:  # It was cut short between logging and registering.
            registry.register(last)
            last = read_run(connection.client.get_run(last.id))
        champion = registry.champion()
        repeat = False
        if last and champion and last.provenance.recipe == recipe and registry.find(last.version):
            repeat = not (fresh and last.provenance.start)
        if last and repeat:
            start = registry.find(last.provenance.start)
        elif champion and not fresh and _can_carry_on(champion, settings):
            start = champion
        else:
            start = None
        return Plan(
            settings=chosen,
            recipe=recipe,
            inputs=fingerprint(recipe, window.labels, reference, code_hash(*SCORING_CODE)),
            last=last,
            repeat=repeat,
            settings_changed=champion is not None and champion.provenance.settings != chosen,
            champion=Stored(champion, registry.folder(champion)) if champion else None,
            start=Stored(start, registry.folder(start)) if start else None,
            held=registry.held(),
            next_id=max(registry.next_id(), first_unused_id(workspace)),
        )


def _can_carry_on(champion: Version, settings: Settings) -> bool:
    """Whoever changes the seed or the preset wants another model, and the paper's presets always start anew."""
    same = (champion.provenance.preset, champion.provenance.seed) == (settings.preset, settings.seed)
    return same and settings.preset in ("default", "semantic")


def reason_to_wait(settings: Settings, window: Window, plan: Plan) -> str | None:
    """Why a scheduled run should not train yet."""
    if window.size < max(settings.min_headlines, 1):
        return f"the window has {window.size:,} headlines, and a scheduled run needs {settings.min_headlines:,}"
    if plan.last and plan.champion and not plan.repeat and plan.last.provenance.settings == plan.settings:
        new = int((~window.seen_by(plan.last.provenance)).sum())
        if new < settings.min_new:
            return f"a scheduled run needs {settings.min_new:,} new headlines, and has {new:,}"
    return None


@retried
def replayed_until(workspace: Workspace, settings: Settings) -> datetime | None:
    """The newest date that the last run saw."""
    with connect(workspace, settings, create=True) as connection:
        last = last_run(connection)
    return last.provenance.newest if last else None
