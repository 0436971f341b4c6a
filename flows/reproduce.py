"""The paper's experiments: `nqtm reproduce`."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from prefect import flow

from nqtm.evaluation.experiments import figures, paper
from nqtm.evaluation.experiments.results import Results, by_setting
from nqtm.evaluation.experiments.tables import Table, table_2, table_3, table_4
from nqtm.flows.grid import Means, publish, run_grid
from nqtm.flows.tokens import real_settings
from nqtm.sources.options import ReadOptions
from nqtm.tasks.cells import Stages
from nqtm.tasks.corpora import fetch
from nqtm.text.corpus import Corpus
from nqtm.workspace import Workspace


class Reproduction(Results, frozen=True):
    corpora: dict[str, paper.Statistics]

    def tables(self, grid: paper.Grid) -> list[Table]:
        groups = by_setting(self.results)
        return [table_2(self.corpora), *table_3(grid, groups), *table_4(grid, groups)]

    def notes(self) -> list[str]:
        return [
            f"Coherence is of the top 15 words on {self.scored_on}, with no floor; ± is the standard deviation over "
            "seeds. The paper scored C_V on all of Wikipedia, so its C_V cannot be set against these. Its TU can."
        ]


@flow(name="nqtm-reproduce", persist_result=False)
def reproduce(
    workspace: str,
    grid: paper.Grid,
    data: Path | None,
    yahoo: Path | None,
    reading: ReadOptions,
    vectors: Path | None,
    flags: dict[str, Any],
    means: Means,
    output: Path,
) -> Reproduction:
    """Of the workspace's settings, only the reference and the device count: the paper decides the rest."""
    home = Workspace.find(workspace)
    settings = real_settings(home, **flags)
    paper_settings = {"preset": "paper", "stop_words": (), "language": "en"}
    settings = settings.model_copy(update=paper_settings | {"experiment": f"{settings.experiment}-reproduce"})
    with home.lock("grid"):
        windows = {name: fetch(home, name, data, yahoo, reading) for name in grid.corpora}
        stages = Stages(home, settings, windows, vectors)
        results = run_grid(stages, grid.cells(), means, "The paper's experiments", stages.identity())
        statistics = {
            name: paper.Statistics.of(
                Corpus.load(stages.corpus(paper.setting(name, "paper", 2)).folder), window.column("label")
            )
            for name, window in windows.items()
        }
        outcome = Reproduction(**dict(results), corpora=statistics)
        publish(stages, outcome, outcome.tables(grid), outcome.notes(), _figures(stages, grid, results), output)
    return outcome


def _figures(stages: Stages, grid: paper.Grid, results: Results) -> dict[str, Figure | None]:
    groups = by_setting(result for result in results.results if result.cell.seed == 0)
    cells = (paper.setting(grid.shown_corpus, model, grid.shown_topics) for model in paper.FIGURE_MODELS)
    layouts = {cell: stages.layout(cell) for cell in cells if cell in groups}
    labels = stages.windows[grid.shown_corpus].column("label")
    return {
        "figure-2": figures.figure_2(grid, groups),
        "figure-3": figures.figure_3(grid, groups),
        "figure-4": figures.figure_4(layouts, {cell: labels.gather(stages.placement(cell).sample) for cell in layouts}),
    }
