"""The report: what it is made from, its findings, and its page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import zip_longest

import polars as pl

from nqtm.evaluation.report.atlas import atlas_of
from nqtm.evaluation.report.changes import Descent, descent_of
from nqtm.evaluation.report.drawing import asset, script_hash, templates
from nqtm.evaluation.report.timeline import timeline_of, trends_of
from nqtm.evaluation.scoring import Assessment, TopicAssessment
from nqtm.inference.edits import Edits
from nqtm.inference.predictor import Predictor, Topic
from nqtm.news.movements import Movement
from nqtm.news.trends import Counter, Trends
from nqtm.text.corpus import Summary
from nqtm.topics.lineage import Lineage


@dataclass(frozen=True)
class Intake:
    """What became of the rows that were read. `duplicates` is of the run's own ingest, and the rest of the store."""

    stored: int
    undated: int
    duplicates: int
    rejected: Mapping[str, int]  # By reason.


@dataclass(frozen=True)
class Subject:
    """One version of a model, and all that is known of it.

    `headlines` has the columns id, text, published, source, url, topic, name, confidence and version. Its topics are as
    users see them, edits included. `metrics` and `settings` are those of an MLflow run.
    """

    name: str
    version: int
    champion: bool
    created: datetime
    oldest: datetime | None  # The window's first and last dates.
    newest: datetime | None
    promoted: bool  # By the gate, for the reasons that `verdict` gives.
    verdict: str
    predictor: Predictor
    edits: Edits
    lineage: Lineage
    earlier_names: Mapping[int, str]  # Of the topics of the version that the lineage starts from.
    headlines: pl.DataFrame
    timezone: str
    assessment: Assessment
    metrics: Mapping[str, float]
    settings: Mapping[str, str]
    loss: Sequence[float]  # By epoch.
    tu: Sequence[float]
    preprocessing: Summary
    intake: Intake


CARDS = 6


@dataclass(frozen=True)
class Report:
    """The findings about a version, which the two UIs show too."""

    subject: Subject

    @cached_property
    def topics(self) -> list[Topic]:
        """As users see them, the largest first."""
        return sorted(self.subject.edits.apply(self.subject.predictor.topics), key=lambda topic: -topic.size)

    @cached_property
    def coherence(self) -> dict[int, TopicAssessment]:
        """By shown id. The scores are of the model's own topics, so one that a user made of several has none."""
        shown = [self.subject.edits.shown_id(topic.id) for topic in self.subject.predictor.topics]
        scores = zip(shown, self.subject.assessment.topics, strict=True)
        return {topic: score for topic, score in scores if shown.count(topic) == 1}

    @cached_property
    def trends(self) -> Trends | None:
        subject = self.subject
        counter = Counter(
            subject.version, [topic.id for topic in self.topics], subject.edits, lambda: subject.predictor
        )
        return trends_of(subject.headlines, subject.timezone, counter)

    @cached_property
    def descent(self) -> Descent | None:
        lineage = self.subject.lineage
        return None if lineage.parent is None else descent_of(lineage, self.subject.earlier_names, self.subject.edits)

    @cached_property
    def badges(self) -> dict[int, str]:
        """By id, whether a topic is new, rising or fading."""
        moved = [*self.trends.new, *self.trends.rising, *self.trends.fading] if self.trends else []
        born = self.descent.new if self.descent else []
        return {node.id: "new" for node in born} | {movement.id: movement.kind for movement in moved}

    def featured(self) -> list[Movement]:
        """The movements that get a card: the largest of each kind, then the next of each, and so on."""
        kinds = (self.trends.new, self.trends.rising, self.trends.fading) if self.trends else ()
        chosen = [movement for rank in zip_longest(*kinds) for movement in rank if movement][:CARDS]
        return [movement for kind in kinds for movement in kind if movement in chosen]

    def html(self) -> str:
        subject, script = self.subject, asset("report.js")
        atlas = atlas_of(self.topics, subject.predictor.vectorizer, subject.headlines)
        known = {subject.edits.shown_id(topic.id) for topic in subject.predictor.topics}
        return (
            templates()
            .get_template("report.html")
            .render(
                subject=subject,
                topics=self.topics,
                hidden=len(known) - len(self.topics),
                coherence=self.coherence,
                trends=self.trends,
                featured=self.featured(),
                timeline=timeline_of(self.trends),
                descent=self.descent,
                atlas=atlas,
                families={island.topic.id: island.family for island in atlas.islands} if atlas else {},
                badges=self.badges,
                style=asset("pictures.css") + asset("report.css"),
                script=script,
                script_hash=script_hash(script),
            )
        )
