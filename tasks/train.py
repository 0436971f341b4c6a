"""From a window to a corpus, a trained model, and lasting ids for its topics."""

import shutil
from dataclasses import asdict
from pathlib import Path

import nqtm
from nqtm.inference.predictor import Predictor
from nqtm.settings import MODEL_SETTINGS, Settings
from nqtm.tasks.caching import Product, cached, code_hash, fingerprint
from nqtm.tasks.plan import PREPROCESSING_CODE, TRAINING_CODE, Plan, Stored
from nqtm.tasks.progress import showing_in_prefect
from nqtm.tasks.window import Window
from nqtm.text.corpus import Corpus
from nqtm.topics.lineage import Lineage
from nqtm.topics.matching import dated, first_ids, inherit_ids, seen_texts
from nqtm.workspace import Workspace


def estimator(workspace: Workspace, settings: Settings) -> "nqtm.NQTM":
    return nqtm.NQTM(
        settings.topics,
        preset=settings.preset,
        random_state=settings.seed,
        device=settings.device,
        min_df=settings.min_df,
        stop_words=settings.stop_words,
        language=settings.language,
        embedding_model=settings.embedding_model,
        cache_dir=workspace.embeddings,
    )


def preprocess(workspace: Workspace, settings: Settings, window: Window) -> Product:
    text_settings = estimator(workspace, settings).text_settings()

    def write(folder: Path) -> None:
        from nqtm.text.preprocess import preprocess  # NLTK is slow to import.

        preprocess(window.column("text"), text_settings).save(folder)

    return cached(workspace, "preprocess", [window.texts, asdict(text_settings), code_hash(*PREPROCESSING_CODE)], write)


def train(workspace: Workspace, settings: Settings, window: Window, corpus: Product, start: Stored | None) -> Product:
    key = training_key(settings, corpus, start)

    def write(folder: Path) -> None:
        loaded, earlier, seen = Corpus.load(corpus.folder), None, None
        if start:  # What it saw follows from it and the corpus, and so is no part of the key.
            earlier, seen = nqtm.NQTM.load(start.folder), seen_texts(loaded, window.seen_by(start.version.provenance))
        with showing_in_prefect():
            model = estimator(workspace, settings)
            model.fit_corpus(loaded, earlier, seen, checkpoint=checkpoint_file(workspace, key)).save(folder)

    return cached(workspace, "train", key, write)


def checkpoint_file(workspace: Workspace, key: list[object]) -> Path:
    return workspace.cache / "checkpoints" / f"{fingerprint(*key)}.safetensors"


def training_key(settings: Settings, corpus: Product, start: Stored | None) -> list[object]:
    read = settings.model_dump(include=set(MODEL_SETTINGS) - {"window_days"})
    return [corpus.digest, read, start and start.version.provenance.model, code_hash(*TRAINING_CODE)]


def identify(workspace: Workspace, plan: Plan, window: Window, corpus: Product, trained: Product) -> Product:
    """The trained model with its topics' lasting ids, and their lineage."""

    def write(folder: Path) -> None:
        candidate = Predictor.load(trained.folder)
        if plan.champion is None:
            candidate, lineage = first_ids(candidate, plan.next_id)
        else:
            loaded = Corpus.load(corpus.folder)
            texts, seen = loaded.texts, seen_texts(loaded, window.seen_by(plan.champion.version.provenance))
            candidate, lineage = inherit_ids(candidate, Predictor.load(plan.champion.folder), texts, seen, plan.next_id)
            lineage = dated(lineage, plan.champion.version.number, Lineage.load(plan.champion.folder), window.newest)
        shutil.copytree(trained.folder, folder, dirs_exist_ok=True)
        candidate.save(folder)
        lineage.save(folder)

    key = [
        trained.digest,
        window.digest,
        plan.champion and plan.champion.version,
        plan.next_id,
        code_hash(*TRAINING_CODE),
    ]
    return cached(workspace, "identify", key, write)
