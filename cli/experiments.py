"""`nqtm sweep` and `nqtm reproduce`."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nqtm.cli import options
from nqtm.cli.ingest import EncodingOption, SheetOption, describe
from nqtm.cli.outcome import print_outcome
from nqtm.cli.output import note, print_json, print_table, say
from nqtm.cli.starting import ready
from nqtm.errors import InputError, require_extra

if TYPE_CHECKING:
    from nqtm.evaluation.experiments.results import Results
    from nqtm.evaluation.experiments.tables import Table

_GRID, _MEANS = "The grid", "Where and for how long"
VectorsOption = Annotated[
    Path | None,
    typer.Option(
        help="Word vectors for gpudmm and tmn, as text. Default: learn them from the reference.",
        exists=True,
        dir_okay=False,
        resolve_path=True,
    ),
]
ReferenceOption = Annotated[
    str | None,
    typer.Option(help="A corpus or an index to score on; none for the training texts. Default: as in nqtm.toml."),
]
JobsOption = Annotated[
    int | None, typer.Option(min=1, help="Cells to train at once. Default: one a core.", rich_help_panel=_MEANS)
]
SchedulerOption = Annotated[
    str | None, typer.Option(help="Train on the Dask cluster at this address.", rich_help_panel=_MEANS)
]
MinutesOption = Annotated[
    float | None, typer.Option(min=0, help="Start no cell after this long; 0 only reports.", rich_help_panel=_MEANS)
]
OutputOption = Annotated[
    Path, typer.Option(help="The folder for the tables and the figures.", file_okay=False, resolve_path=True)
]


def _grid_option(help: str) -> object:
    return typer.Option(help=help, rich_help_panel=_GRID)


def sweep(
    sources: options.SourcesArgument = None,
    topics: Annotated[str, _grid_option("Numbers of topics, such as 10,20,40. Default: from 5 to 50.")] = "",
    seeds: Annotated[int, typer.Option(min=1, help="How many seeds, from 0 up.", rich_help_panel=_GRID)] = 3,
    models: Annotated[str, _grid_option("Presets and baselines, such as default,lda. Default: the preset.")] = "",
    promote: Annotated[bool, typer.Option("--promote", help="Register the pick, and save its settings.")] = False,
    output: OutputOption = Path("nqtm-sweep"),
    reference: ReferenceOption = None,
    vectors: VectorsOption = None,
    window_days: options.WindowDaysOption = None,
    min_df: options.MinDfOption = None,
    stop_words: options.StopWordsOption = None,
    language: options.LanguageOption = None,
    embedding_model: options.EmbeddingModelOption = None,
    device: options.DeviceOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    minutes: MinutesOption = None,
    text_column: options.TextColumnOption = None,
    date_column: options.DateColumnOption = None,
    label_column: options.LabelColumnOption = None,
    date_format: options.DateFormatOption = None,
    sheet: SheetOption = None,
    encoding: EncodingOption = None,
    workspace: options.WorkspaceOption = None,
    json: options.JsonOption = False,
) -> None:
    """Try several numbers of topics, seeds and models on your headlines, and recommend one."""
    arguments = dict(locals(), topics=None)
    from nqtm.evaluation.experiments.cells import check_models
    from nqtm.workspace import Workspace

    home, chosen, sizes = Workspace.find(workspace), check_models(_listed(models)), _sizes(topics)
    _check(output, scheduler)
    with ready(home, sources or [], arguments) as (shown, flags, reading):
        from nqtm.flows import sweep as flows
        from nqtm.flows.grid import Means

        means = Means(jobs, scheduler, minutes)
        outcome = flows.sweep(
            str(home.root), shown, reading, chosen, sizes, seeds, vectors, flags, means, output, promote
        )
    tell = note if json else say
    for line in describe(outcome.ingest):
        tell(line)
    _print(outcome, [] if json else outcome.tables(), outcome.notes(), output, tell)
    if outcome.promotion:
        print_outcome(home, outcome.promotion, tell, table=not json)
    elif outcome.recommendation.pick:
        tell("To make it the champion, run this again with --promote. Nothing is trained twice.")
    _end(outcome, json)


def reproduce(
    quick: Annotated[
        bool, typer.Option("--quick", help="StackOverflow, K = 20, one seed.", rich_help_panel=_GRID)
    ] = False,
    corpora: Annotated[str, _grid_option("Some of stackoverflow,tagmynews,snippets,yahoo.")] = "",
    models: Annotated[str, _grid_option("Presets and baselines, such as paper,lda. Default: all.")] = "",
    topics: Annotated[str, _grid_option("Numbers of topics. Default: 20,50.")] = "",
    seeds: Annotated[int | None, typer.Option(min=1, help="How many seeds. Default: 3.", rich_help_panel=_GRID)] = None,
    sparsity: Annotated[bool, _grid_option("Whether to train the cells of Figure 2.")] = True,
    data: Annotated[
        Path | None,
        typer.Option(help="A folder with the corpora's files. Default: download them.", exists=True, file_okay=False),
    ] = None,
    yahoo: Annotated[Path | None, typer.Option(help="A table of Yahoo Answers' questions.", exists=True)] = None,
    text_column: options.TextColumnOption = None,
    label_column: options.LabelColumnOption = None,
    output: OutputOption = Path("nqtm-reproduction"),
    reference: ReferenceOption = None,
    vectors: VectorsOption = None,
    device: options.DeviceOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    minutes: MinutesOption = None,
    workspace: options.WorkspaceOption = None,
    json: options.JsonOption = False,
) -> None:
    """Run the paper's experiments, with every model that it compares. A run goes on where the last one stopped."""
    arguments = dict(locals(), topics=None)
    from nqtm.evaluation.experiments.paper import Grid
    from nqtm.workspace import Workspace

    home = Workspace.find(workspace)
    grid = Grid.choose(
        _listed(corpora), _listed(models), _sizes(topics), seeds, yahoo=bool(yahoo), quick=quick, sparsity=sparsity
    )
    _check(output, scheduler)
    with ready(home, [], arguments) as (_, flags, reading):
        from nqtm.flows import reproduce as flows
        from nqtm.flows.grid import Means

        means = Means(jobs, scheduler, minutes)
        outcome = flows.reproduce(str(home.root), grid, data, yahoo, reading, vectors, flags, means, output)
    _print(outcome, [] if json else outcome.tables(grid), outcome.notes(), output, note if json else say)
    _end(outcome, json)


def _listed(value: str) -> list[str]:
    return re.findall(r"[^\s,]+", value)


def _sizes(value: str) -> list[int]:
    if not all(re.fullmatch(r"[0-9]{1,6}", size) and int(size) >= 2 for size in _listed(value)):
        raise InputError(f"--topics is {value!r}, but must list whole numbers of at least 2, such as 10,20,40.")
    return sorted(set(map(int, _listed(value))))


def _check(output: Path, scheduler: str | None) -> None:
    """Refuse now what would else fail after hours."""
    existing = next(folder for folder in (output, *output.parents) if folder.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"Cannot write in {output}: choose another --output.")
    if scheduler:
        require_extra("cluster", "prefect_dask", "--scheduler")


def _print(
    results: "Results", tables: Sequence["Table"], notes: Sequence[str], output: Path, tell: Callable[[str], None]
) -> None:
    for table in tables:
        say()
        say(table.title, style="bold")
        print_table(table.header, table.rows)
    for line in ["", *notes, f"The tables and figures are in {output}, and in MLflow's run {results.run_id}."]:
        tell(line)


def _end(results: "Results", json: bool) -> None:
    if results.postponed:
        note(f"Time was up before {len(results.postponed):,} of the cells: run this again to go on.")
    for failure in results.failed:
        note(f"Failed: {failure.cell.name}. {failure.error}", style="red")
    if json:
        print_json(results.model_dump(mode="json"))
    if results.failed:
        raise typer.Exit(1)
