"""A grid on the user's own headlines: `nqtm sweep`."""

from itertools import product
from pathlib import Path
from typing import Any

from prefect import flow

from nqtm.evaluation.experiments.cells import Cell, check_size
from nqtm.evaluation.experiments.figures import sweep_figure
from nqtm.evaluation.experiments.recommendation import Recommendation, recommend, sweep_table
from nqtm.evaluation.experiments.results import Results, by_setting
from nqtm.evaluation.experiments.tables import Table
from nqtm.flows.grid import Means, publish, run_grid
from nqtm.flows.outcome import Outcome
from nqtm.flows.retraining import retrain
from nqtm.flows.tokens import real_settings, real_sources
from nqtm.journal import journalled
from nqtm.settings import Settings
from nqtm.sources.options import ReadOptions
from nqtm.store.results import IngestResult
from nqtm.tasks.cells import Stages
from nqtm.tasks.ingest import ingest, require_headlines
from nqtm.tasks.window import select
from nqtm.workspace import Workspace

HEADLINES = "the headlines"
TOPICS = (5, 10, 15, 20, 30, 50)
HEADLINES_PER_TOPIC = 10  # The usual grid stops where there would be fewer.


class Sweep(Results, frozen=True):
    recommendation: Recommendation
    ingest: IngestResult
    promotion: Outcome | None = None

    def tables(self) -> list[Table]:
        return [sweep_table(list(by_setting(self.results).values()), self.recommendation)]

    def notes(self) -> list[str]:
        return [f"C_V (γ = 1) and NPMI are of the top 15 words on {self.scored_on}.", *self.recommendation.advice]


@flow(name="nqtm-sweep", persist_result=False)
def sweep(
    workspace: str,
    sources: list[str],
    reading: ReadOptions,
    models: list[str],
    topics: list[int],
    seeds: int,
    vectors: Path | None,
    flags: dict[str, Any],
    means: Means,
    output: Path,
    promote: bool,
) -> Sweep:
    """Train each of `models` (by default the workspace's preset) at each K with each seed, and recommend one."""
    home = Workspace.find(workspace)
    settings = real_settings(home, **flags)
    with home.lock("grid"):
        ingested = ingest(home, settings, real_sources(sources), reading)
        window = select(home, settings.window_days, None)
        require_headlines(window.size, ingested)
        topics = topics or [k for k in TOPICS if k * HEADLINES_PER_TOPIC <= window.size] or [2]
        models = models or [settings.preset]
        check_size(len(models) * len(topics) * seeds)
        grid = product(range(seeds), models, sorted(topics))
        cells = [Cell(HEADLINES, model, k, seed, settings.min_df) for seed, model, k in grid]
        apart = settings.model_copy(update={"experiment": f"{settings.experiment}-sweep"})
        stages = Stages(home, apart, {HEADLINES: window}, vectors)
        key = stages.identity(window.texts, window.labels, settings.preset)
        results = run_grid(stages, cells, means, f"Sweep of {window.size:,} headlines", key)

        placed = {result.cell: stages.placement(result.cell).topics for result in results.results}
        recommendation = recommend(list(by_setting(results.results).values()), placed)
        outcome = Sweep(**dict(results), recommendation=recommendation, ingest=ingested)
        figure = sweep_figure(recommendation, results.scored_on)
        publish(stages, outcome, outcome.tables(), outcome.notes(), {"sweep": figure}, output)
        if promote and recommendation.pick:
            return outcome.model_copy(update={"promotion": _promote(stages, settings, recommendation.pick, ingested)})
    return outcome


def _promote(stages: Stages, settings: Settings, pick: Cell, ingested: IngestResult) -> Outcome:
    """Send the pick through the pipeline, which gives its topics their lasting ids and puts it to the gate."""
    chosen = stages.settings_of(pick).model_copy(update={"experiment": settings.experiment})
    with journalled(stages.workspace, "pipeline") as conclude:
        stages.adopt(pick)
        outcome = retrain(stages.workspace, chosen, ingested, fresh=True, may_wait=False)
        conclude(" ".join(outcome.news()))
    return outcome.model_copy(update={"ingest": None})
