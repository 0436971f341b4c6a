"""All that a run has found out about its model, and how MLflow is told of it."""

from dataclasses import dataclass

from prefect.runtime import flow_run

import nqtm
from nqtm.evaluation.comparison import Comparison
from nqtm.evaluation.gate import Verdict
from nqtm.inference.edits import Edits
from nqtm.inference.predictor import read_topics
from nqtm.settings import MODEL_SETTINGS, Settings
from nqtm.sources.urls import redact
from nqtm.tasks.caching import Product
from nqtm.tasks.evaluate import Scores
from nqtm.tasks.plan import Plan
from nqtm.tasks.window import Window
from nqtm.topics.lineage import Lineage
from nqtm.tracking.provenance import Provenance
from nqtm.tracking.reporting import PREPROCESSING, SCORES
from nqtm.tracking.runs import RunContent

MAX_PARAMETER = 6000  # MLflow's limit, which a long list of stop words can pass.


@dataclass(frozen=True)
class Candidate:
    settings: Settings
    plan: Plan
    window: Window
    corpus: Product
    trained: Product
    model: Product  # The same, with lasting ids.
    scores: Scores
    comparison: Comparison
    verdict: Verdict

    def provenance(self) -> Provenance:
        assert self.window.ingested is not None
        return Provenance(
            recipe=self.plan.recipe,
            inputs=self.plan.inputs,
            settings=self.plan.settings,
            model=self.trained.digest,
            files=self.model.digest,
            preset=self.settings.preset,
            seed=self.settings.seed,
            start=self.plan.start.version.number if self.plan.start else None,
            oldest=self.window.oldest,
            newest=self.window.newest,
            ingested=self.window.ingested,
            next_id=Lineage.load(self.model.folder).next_id,
            promote=self.verdict.promote,
            refused=self.verdict.refused,
            verdict=str(self.verdict),
        )

    def metrics(self) -> dict[str, float]:
        metrics = self.scores.metrics() | {"headlines": self.window.size, "topics": self.comparison.candidate.topics}
        comparison = self.comparison
        for prefix, part in {
            "gate": comparison.candidate,
            "champion": comparison.champion,
            "drift": comparison.drift,
        }.items():
            if part:
                metrics |= {f"{prefix}_{name}": value for name, value in part.model_dump(exclude_none=True).items()}
        return metrics

    def run_content(self, edits: Edits) -> RunContent:
        assessment, window = self.scores.assessment, self.window
        topics = read_topics(self.model.folder)
        shown = {topic.id: topic.name for topic in edits.apply(topics)}
        history = nqtm.NQTM.load(self.model.folder).history_
        settings = self.settings.model_dump(mode="json", include={*MODEL_SETTINGS, "device"})
        settings["stop_words"] = " ".join(self.settings.stop_words)[:MAX_PARAMETER]
        dates = f", to {window.newest:%Y-%m-%d}" if window.newest else ""
        return RunContent(
            name=f"{len(topics)} topics in {window.size:,} headlines{dates}",
            description=str(self.verdict),
            settings=settings | {"reference": redact(self.settings.reference), "scored_on": assessment.reference},
            data_fingerprint=window.texts,
            data_profile={"headlines": window.size, "oldest": window.oldest, "newest": window.newest},
            metrics=self.metrics(),
            curves=[
                (f"epoch_{name}", epoch.epoch, getattr(epoch, name)) for epoch in history for name in ("loss", "tu")
            ],
            topic_table={
                "id": [topic.id for topic in topics],
                "name": [shown.get(edits.shown_id(topic.id), "(hidden)") for topic in topics],
                "size": [topic.size for topic in topics],
                "words": [", ".join(topic.words[:15]) for topic in topics],
                "example": [next(iter(topic.examples), "") for topic in topics],
                "c_v": [round(topic.c_v, 4) for topic in assessment.topics],
                "npmi": [round(topic.npmi, 4) for topic in assessment.topics],
                "scored_on": [assessment.reference] * len(topics),
            },
            documents={
                "lineage.json": Lineage.load(self.model.folder).model_dump_json(indent=1),
                PREPROCESSING: (self.corpus.folder / "summary.json").read_text(encoding="utf-8"),
                SCORES: self.scores.model_dump_json(indent=1),
            },
            tags={"nqtm.flow_run": str(flow_run.get_id()), "nqtm.release": nqtm.__version__},
        )
