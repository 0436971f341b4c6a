"""The whole pipeline: `nqtm run`, and the deployment nqtm/full-pipeline."""

from functools import partial
from typing import Literal

from prefect import flow, get_run_logger

from nqtm.disk import naming_a_full_disk
from nqtm.flows.context import cancel_missed_runs, in_users_folder, is_scheduled, report_failure
from nqtm.flows.demo import demo_source
from nqtm.flows.outcome import Outcome
from nqtm.flows.retraining import retrain
from nqtm.flows.tokens import real_settings, real_sources
from nqtm.journal import journalled
from nqtm.sources.options import ReadOptions
from nqtm.sources.word_lists import words_or_file
from nqtm.tasks.ingest import ingest
from nqtm.tasks.notify import send_digest
from nqtm.workspace import Workspace


@flow(name="nqtm", persist_result=False, on_failure=[report_failure], on_crashed=[report_failure])
def full_pipeline(
    sources: list[str] | str | None = None,
    workspace: str | None = None,
    topics: int | Literal["auto"] | None = None,
    preset: Literal["default", "semantic", "paper", "qtm", "vq-vae"] | None = None,
    seed: int | None = None,
    reference: str | None = None,
    device: str | None = None,
    window_days: int | None = None,
    min_df: int | Literal["auto"] | None = None,
    stop_words: list[str] | str | None = None,
    language: str | None = None,
    embedding_model: str | None = None,
    text_column: str | None = None,
    date_column: str | None = None,
    label_column: str | None = None,
    date_format: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    fresh: bool = False,
    demo: bool = False,
) -> Outcome:
    """Ingest, preprocess, train, evaluate and register. A setting that is left out is as in nqtm.toml.

    Args:
        sources: Files, folders, globs or URLs to read, beside the sources of nqtm.toml.
        workspace: The folder that holds all state.
        topics: How many topics to find; auto lets the headlines decide.
        preset: The recipe to train with.
        seed: The seed of all random choices.
        reference: A corpus, or an index of one, to score on; none scores on the training texts.
        device: Where to train: auto, cpu, cuda or cuda:N.
        window_days: Train on this many days up to the newest headline; 0 takes all.
        min_df: The fewest headlines that a word must occur in.
        stop_words: Words to ignore beside the usual ones, or a file of them.
        language: Language codes such as en or de,fr; auto detects them.
        embedding_model: For the semantic preset, a sentence-embedding model's name or folder.
        text_column: The column of the sources that holds the texts.
        date_column: The column that holds the dates.
        label_column: A column of known classes, used only for scoring.
        date_format: How dates are written, such as %d/%m/%Y.
        sheet: The sheet to read from a workbook.
        encoding: The encoding of the sources, such as cp1252.
        fresh: Start anew, not from the champion. Topics still keep their ids.
        demo: Run on the made-up sample, in a workspace that holds nothing else.
    """
    cancel_missed_runs()
    with in_users_folder():
        home = Workspace.find(workspace)
        read_settings = partial(
            real_settings,
            home,
            topics=topics,
            preset=preset,
            seed=seed,
            reference=reference,
            device=device,
            window_days=window_days,
            min_df=min_df,
            stop_words=words_or_file(stop_words),
            language=language,
            embedding_model=embedding_model,
        )
        read_settings()  # A slip is refused before any wait.
        given = real_sources(sources)
        if demo:
            given = [demo_source(home, given)]
        options = ReadOptions(text_column, date_column, label_column, date_format, sheet, encoding)
        with journalled(home, "pipeline") as conclude, naming_a_full_disk(home.root):
            settings = read_settings()  # The run that held the lock may have changed them.
            ingested = ingest(home, settings, given, options)
            outcome = retrain(home, settings, ingested, fresh=fresh, may_wait=is_scheduled())
            conclude(" ".join(outcome.news()))
        trained = outcome.status in ("promoted", "kept")
        warnings = outcome.warnings + (send_digest(home, settings, outcome.news()) if trained else [])
    return _logged(outcome.model_copy(update={"warnings": warnings}))


def _logged(outcome: Outcome) -> Outcome:
    for line in outcome.news():
        get_run_logger().info("%s", line)
    if outcome.saved_settings:
        get_run_logger().info("Saved in nqtm.toml: %s.", ", ".join(outcome.saved_settings))
    return outcome
