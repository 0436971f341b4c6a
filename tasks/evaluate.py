"""From a model to its scores, and to how it compares with the champion."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel

from nqtm import evaluation
from nqtm.evaluation import comparison
from nqtm.evaluation.assessment import Assessment
from nqtm.inference.predictor import Predictor
from nqtm.settings import Settings
from nqtm.tasks.caching import Product, cached, code_hash
from nqtm.tasks.plan import SCORING_CODE, Stored
from nqtm.tasks.window import Window
from nqtm.text.corpus import Corpus
from nqtm.workspace import Workspace

FILE = "scores.json"
TRAINING_TEXTS = "the training texts"


class Scores(BaseModel, frozen=True):
    assessment: Assessment
    nmi: float | None = None
    purity: float | None = None

    def metrics(self) -> dict[str, float]:
        names = {"c_v", "npmi", "tu", "coverage", "random_c_v", "random_npmi"}
        return self.assessment.model_dump(include=names) | self.model_dump(include={"nmi", "purity"}, exclude_none=True)


def evaluate(workspace: Workspace, settings: Settings, window: Window, corpus: Product, model: Product) -> Scores:
    def write(folder: Path) -> None:
        predictor = Predictor.load(model.folder)
        if settings.reference:
            reference = evaluation.open_reference(settings.reference, workspace.references)
        else:
            reference = evaluation.reference_from_texts(Corpus.load(corpus.folder).texts, TRAINING_TEXTS)
        words = [topic.words for topic in predictor.topics]
        scores = Scores(assessment=evaluation.assess(words, reference, predictor.vectorizer.words))
        if (labels := window.column("label")).count():
            agreement = evaluation.agreement(labels, predictor.assign(window.column("text")).topic)
            scores = scores.model_copy(update={"nmi": agreement.nmi, "purity": agreement.purity})
        (folder / FILE).write_text(scores.model_dump_json(), encoding="utf-8")

    reference = settings.reference and [settings.reference, evaluation.reference_fingerprint(settings.reference)]
    key = [model.digest, corpus.digest, window.labels, reference, code_hash(*SCORING_CODE)]
    return Scores.model_validate_json((cached(workspace, "evaluate", key, write).folder / FILE).read_bytes())


def compare(
    workspace: Workspace, window: Window, corpus: Product, model: Product, champion: Stored | None
) -> comparison.Comparison:
    def write(folder: Path) -> None:
        rival = Predictor.load(champion.folder) if champion else None
        seen = window.seen_by(champion.version.provenance) if champion else np.zeros(window.size, bool)
        result = comparison.compare(Predictor.load(model.folder), rival, Corpus.load(corpus.folder), seen)
        (folder / FILE).write_text(result.model_dump_json(), encoding="utf-8")

    key = [model.digest, corpus.digest, window.digest, champion and champion.version, code_hash(*SCORING_CODE)]
    return comparison.Comparison.model_validate_json(
        (cached(workspace, "compare", key, write).folder / FILE).read_bytes()
    )
