"""The stages of a grid's cell: its corpus, its word vectors, its training and its scores."""

import shutil
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from nqtm import evaluation
from nqtm.evaluation.baselines.problem import Floats
from nqtm.evaluation.baselines.vectors import learn_vectors, read_vectors
from nqtm.evaluation.experiments import results
from nqtm.evaluation.experiments.cells import Cell
from nqtm.evaluation.experiments.training import MODEL, VECTORS, Job, Placement
from nqtm.files import content_hash
from nqtm.inference.vectorizer import Vectorizer
from nqtm.settings import Settings
from nqtm.tasks.caching import Product, cached, code_hash, fingerprint, stage_folder
from nqtm.tasks.evaluate import TRAINING_TEXTS
from nqtm.tasks.plan import TRAINING_CODE
from nqtm.tasks.train import checkpoint_file, estimator, preprocess, training_key
from nqtm.tasks.window import Window
from nqtm.workspace import Workspace

CELL_CODE = (*TRAINING_CODE, "evaluation.experiments.training")
BASELINE_CODE = ("evaluation.baselines",)
SCORING_CODE = tuple(
    f"evaluation.{module}" for module in ("coherence", "reference", "scoring", "labels", "experiments.results")
)


@dataclass
class Stages:
    """What a grid's cells have in common. Baselines read the texts as the preset of `settings` does."""

    workspace: Workspace
    settings: Settings
    windows: dict[str, Window]  # By the name of the corpus.
    vectors: Path | None
    _corpora: dict[object, Product] = field(default_factory=dict)
    _vectors: dict[str, Product] = field(default_factory=dict)
    _references: dict[str, evaluation.Reference] = field(default_factory=dict)

    def __post_init__(self) -> None:
        reference = self.settings.reference
        self._reference_key = reference and [reference, evaluation.reference_fingerprint(reference)]
        self._vectors_key = self.vectors and content_hash(self.vectors)

    def identity(self, *more: object) -> str:
        """Grids that have this in common give any cell the same result."""
        shared = self.settings.model_dump(include={"stop_words", "language", "embedding_model"})
        return fingerprint(more, shared, self._reference_key, self._vectors_key, code_hash(*CELL_CODE, *BASELINE_CODE))

    def scored_on(self) -> str:
        return self._reference(next(iter(self.windows))).name

    def settings_of(self, cell: Cell) -> Settings:
        preset = self.settings.preset if cell.baseline else cell.model
        own = {"preset": preset, "topics": cell.topics, "seed": cell.seed, "min_df": cell.min_df}
        return self.settings.model_copy(update=own)

    def corpus(self, cell: Cell) -> Product:
        settings = self.settings_of(cell)
        key = cell.corpus, estimator(self.workspace, settings).text_settings()
        if key not in self._corpora:
            self._corpora[key] = preprocess(self.workspace, settings, self.windows[cell.corpus])
        return self._corpora[key]

    def job(self, cell: Cell) -> tuple[Job, Path]:
        """The work of training a cell, and the folder that caches it."""
        settings, corpus, window = self.settings_of(cell), self.corpus(cell), self.windows[cell.corpus]
        key: list[object] = [cell.model, training_key(settings, corpus, None), code_hash(*CELL_CODE)]
        vectors = labels = None
        if baseline := cell.baseline:
            vectors = self._word_vectors(cell) if baseline.needs_vectors else None
            labels = window.file if baseline.supervised else None
            key += [code_hash(*BASELINE_CODE), vectors and vectors.digest, labels and window.labels]
        model, locks = estimator(self.workspace, settings), self.workspace.locks
        checkpoint = checkpoint_file(self.workspace, key)
        job = Job(cell, model, corpus.folder, locks, vectors.folder if vectors else None, labels, checkpoint)
        return job, stage_folder(self.workspace, "cell", key)

    def score(self, cell: Cell, trained: Product) -> results.Result:
        window = self.windows[cell.corpus]

        def write(folder: Path) -> None:
            words, labels = Vectorizer.load(self.corpus(cell).folder).words, window.column("label")
            result = results.score(cell, trained.folder, self._reference(cell.corpus), words, labels)
            (folder / "result.json").write_text(result.model_dump_json(), encoding="utf-8")

        key = [cell, trained.digest, window.texts, window.labels, self._reference_key, code_hash(*SCORING_CODE)]
        scored = cached(self.workspace, "score", key, write)
        return results.Result.model_validate_json((scored.folder / "result.json").read_bytes())

    def placement(self, cell: Cell) -> Placement:
        return Placement.load(self.job(cell)[1])

    def layout(self, cell: Cell) -> Floats:
        """A trained cell's sample of texts, by t-SNE."""
        from nqtm.evaluation.experiments.figures import lay_out

        def write(folder: Path) -> None:
            np.save(folder / "layout.npy", lay_out(self.placement(cell)))

        key = [content_hash(self.job(cell)[1]), code_hash("evaluation.experiments.figures")]
        points: Floats = np.load(cached(self.workspace, "layout", key, write).folder / "layout.npy")
        return points

    def adopt(self, cell: Cell) -> None:
        """Make a trained cell's model the one that the pipeline finds in its cache, so that it trains no other."""
        copy = partial(shutil.copytree, self.job(cell)[1] / MODEL, dirs_exist_ok=True)
        cached(self.workspace, "train", training_key(self.settings_of(cell), self.corpus(cell), None), copy)

    def _reference(self, corpus: str) -> evaluation.Reference:
        path = self.settings.reference
        if (key := path or corpus) not in self._references:
            self._references[key] = (
                evaluation.open_reference(path, self.workspace.references)
                if path
                else evaluation.reference_from_texts(
                    self.windows[corpus].column("text").unique(maintain_order=True), TRAINING_TEXTS
                )
            )
        return self._references[key]

    def _word_vectors(self, cell: Cell) -> Product:
        corpus = self.corpus(cell)

        def write(folder: Path) -> None:
            words = Vectorizer.load(corpus.folder).words
            file = self.vectors
            np.save(
                folder / VECTORS,
                read_vectors(file, words) if file else learn_vectors(self._reference(cell.corpus), words),
            )

        if corpus.digest not in self._vectors:
            key = [corpus.digest, self._vectors_key or self._reference_key, code_hash("evaluation.baselines.vectors")]
            self._vectors[corpus.digest] = cached(self.workspace, "vectors", key, write)
        return self._vectors[corpus.digest]
