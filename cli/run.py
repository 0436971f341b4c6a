"""`nqtm run` and `nqtm backfill`."""

from pathlib import Path
from typing import Annotated

import typer

from nqtm.cli import options
from nqtm.cli.ingest import EncodingOption, SheetOption, describe
from nqtm.cli.output import note, print_json, print_table, say
from nqtm.cli.starting import ready

DEMO_WORKSPACE = Path("nqtm-demo")


def run(
    sources: options.SourcesArgument = None,
    topics: options.TopicsOption = None,
    preset: options.PresetOption = None,
    seed: options.SeedOption = None,
    reference: options.ReferenceOption = None,
    window_days: options.WindowDaysOption = None,
    min_df: options.MinDfOption = None,
    stop_words: options.StopWordsOption = None,
    language: options.LanguageOption = None,
    embedding_model: options.EmbeddingModelOption = None,
    device: options.DeviceOption = None,
    text_column: options.TextColumnOption = None,
    date_column: options.DateColumnOption = None,
    label_column: options.LabelColumnOption = None,
    date_format: options.DateFormatOption = None,
    sheet: SheetOption = None,
    encoding: EncodingOption = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start anew. Topics still keep their ids.")] = False,
    demo: Annotated[bool, typer.Option("--demo", help=f"Run on a made-up sample, in ./{DEMO_WORKSPACE}.")] = False,
    workspace: options.WorkspaceOption = None,
    json: options.JsonOption = False,
) -> None:
    """Run the whole pipeline: ingest, preprocess, train, evaluate, register."""
    arguments = dict(locals())
    from dataclasses import asdict

    from nqtm.cli.outcome import print_outcome
    from nqtm.workspace import Workspace

    home = Workspace.find(workspace or (DEMO_WORKSPACE if demo else None))
    with ready(home, sources or [], arguments) as (shown, flags, reading):
        from nqtm.flows.pipeline import full_pipeline

        outcome = full_pipeline(shown, str(home.root), **flags, **asdict(reading), fresh=fresh, demo=demo)
    print_outcome(home, outcome, note if json else say, table=not json)
    if demo:
        (note if json else say)(
            f"These headlines are made up. Next, try `nqtm trends --workspace {workspace or DEMO_WORKSPACE}`."
        )
    if json:
        print_json(outcome.model_dump(mode="json"))


def backfill(
    sources: options.SourcesArgument = None,
    every: Annotated[str, typer.Option(help="How much of the archive arrives at a time, such as 1d or 2w.")] = "7d",
    topics: options.TopicsOption = None,
    preset: options.PresetOption = None,
    seed: options.SeedOption = None,
    reference: options.ReferenceOption = None,
    window_days: options.WindowDaysOption = None,
    min_df: options.MinDfOption = None,
    stop_words: options.StopWordsOption = None,
    language: options.LanguageOption = None,
    embedding_model: options.EmbeddingModelOption = None,
    device: options.DeviceOption = None,
    text_column: options.TextColumnOption = None,
    date_column: options.DateColumnOption = None,
    label_column: options.LabelColumnOption = None,
    date_format: options.DateFormatOption = None,
    sheet: SheetOption = None,
    encoding: EncodingOption = None,
    workspace: options.WorkspaceOption = None,
    json: options.JsonOption = False,
) -> None:
    """Replay an archive as if it had arrived bit by bit, with a retraining at each step."""
    arguments = dict(locals())
    from nqtm.topics.trends import parse_span
    from nqtm.workspace import Workspace

    home, step = Workspace.find(workspace), parse_span(every, "--every")
    with ready(home, sources or [], arguments) as (shown, flags, reading):
        from nqtm.flows import backfill as flows

        steps = flows.backfill(shown, str(home.root), step, flags, reading)
    ingested = steps[0][1].ingest
    for line in describe(ingested) if ingested else []:
        note(line)
    if saved := {name for _, outcome in steps for name in outcome.saved_settings}:
        note(f"Saved in {home.settings_file}, for later runs: {', '.join(sorted(saved))}.")
    if json:
        print_json(
            [{"until": until, **outcome.model_dump(mode="json", exclude={"ingest"})} for until, outcome in steps]
        )
        return
    print_table(
        ["Until", "Headlines", "Version", "Status", "New", "Ended", "Why"],
        [
            (
                f"{until:%F}",
                step.headlines,
                step.version,
                step.status,
                len(step.new_topics),
                len(step.ended_topics),
                step.reason,
            )
            for until, step in steps
        ],
    )
