"""`nqtm run` and `backfill`, and the versions that they make: `versions`, `promote` and `rollback`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import nqtm
from nqtm.base import options as declared
from nqtm.cli.answers import print_topics
from nqtm.cli.flags import JsonOption, SourcesArgument, WorkspaceOption, flags
from nqtm.cli.output import note, print_json, print_table, say
from nqtm.cli.texts import asking, describe
from nqtm.errors import HELD

if TYPE_CHECKING:
    from nqtm.retraining.outcome import Outcome

DEMO_WORKSPACE = Path("nqtm-demo")
WORDS = 7


@flags(declared.RUN)
def run(
    sources: SourcesArgument = None, workspace: WorkspaceOption = None, json: JsonOption = False, **options: Any
) -> None:
    """Run the whole pipeline: ingest, preprocess, train, evaluate, register. A changed setting is saved."""
    folder, tell = workspace or (DEMO_WORKSPACE if options.get("demo") else None), note if json else say
    project = nqtm.Project(folder)
    outcome = asking(project.run, sources or (), **options)
    print_outcome(project, outcome, tell, table=not json)
    if options.get("demo"):
        tell(f"These headlines are made up. Next, try `nqtm trends --workspace {folder}`.")
    if json:
        print_json(outcome.model_dump(mode="json"))


@flags(declared.BACKFILL)
def backfill(
    sources: SourcesArgument = None,
    every: Annotated[str, typer.Option(help="How much of the archive arrives at a time, such as 1d or 2w.")] = "7d",
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
    **options: Any,
) -> None:
    """Replay an archive as if it had arrived bit by bit, with a retraining at each step."""
    project = nqtm.Project(workspace)
    steps = asking(project.backfill, sources or (), every=every, **options)
    for line in describe(steps[0].ingest) if steps[0].ingest else []:
        note(line)
    if saved := {name for step in steps for name in step.saved_settings}:
        note(_saved(project, sorted(saved)))
    if json:
        return print_json([step.model_dump(mode="json", exclude={"ingest"}) | {"until": step.until} for step in steps])
    print_table(
        ["Until", "Headlines", "Version", "Status", "New", "Ended", "Why"],
        [
            (
                f"{step.until:%F}",
                step.headlines,
                step.version,
                step.status,
                len(step.new_topics),
                len(step.ended_topics),
                step.reason,
            )
            for step in steps
        ],
    )


def versions(workspace: WorkspaceOption = None, json: JsonOption = False) -> None:
    """List the registered versions, and why each was or was not promoted."""
    entries = nqtm.Project(workspace).versions()
    if json:
        print_json([entry.model_dump(mode="json") for entry in entries])
    else:
        print_table(
            ["Version", "", "Created (UTC)", "Topics", "New", "Ended", "C_V", "NPMI", "TU", "Scored on", "Verdict"],
            [
                (
                    entry.version,
                    "champion" if entry.champion else "",
                    f"{entry.created:%F %R}",
                    len(entry.lineage.of_kind("continued", "new", "split")),
                    len(entry.lineage.of_kind("new", "split")),
                    len(entry.lineage.of_kind("ended", "merged")),
                    *map(entry.metrics.get, ("c_v", "npmi", "tu")),
                    entry.scored_on,
                    entry.verdict,
                )
                for entry in entries
            ],
        )
    for entry in entries:
        if entry.held:
            note(HELD.format(entry.version))


def promote(
    version: Annotated[int, typer.Argument(help="A version, as `nqtm versions` lists them.")],
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Make a version the champion. This also ends the hold of a rollback."""
    champion = nqtm.Project(workspace).promote(version)
    if json:
        return print_json({"champion": champion, "held": False})
    say(f"Version {champion} is the champion.")


def rollback(workspace: WorkspaceOption = None, json: JsonOption = False) -> None:
    """Go back to the champion before this one, and hold it until the next promote."""
    champion = nqtm.Project(workspace).rollback()
    if json:
        return print_json({"champion": champion, "held": True})
    say(HELD.format(champion))


def print_outcome(project: "nqtm.Project", outcome: "Outcome", tell: Callable[[str], None], *, table: bool) -> None:
    for line in describe(outcome.ingest) if outcome.ingest else []:
        tell(line)
    if outcome.topics and table:
        print()
        print_topics(outcome.topics, WORDS)
        print()
    for line in [*_found(outcome), *_scores(outcome), *_changes(outcome), *outcome.warnings, *outcome.news()]:
        tell(line)
    if outcome.saved_settings:
        tell(_saved(project, list(outcome.saved_settings)))
    if outcome.run_page:
        tell(f"MLflow run: {outcome.run_page}")
        tell(f"Report: {outcome.report_page}")
    for line in outcome.advice:
        tell(line)
    if outcome.run_id:
        tell("Next: `nqtm topics --examples` shows each topic's texts, and `nqtm report` writes a page to send on.")
        if not outcome.run_page:
            tell(f"`nqtm up` serves the MLflow UI, where this is run {outcome.run_id}.")


def _saved(project: "nqtm.Project", names: Sequence[str]) -> str:
    return f"Saved in {project.workspace / 'nqtm.toml'}, for later runs: {', '.join(names)}."


def _found(outcome: "Outcome") -> list[str]:
    if not outcome.topics:
        return []
    added = f" ({outcome.headlines - outcome.earlier:,} of them added now)" if outcome.earlier else ""
    line = f"Found {len(outcome.topics)} topics in {outcome.headlines:,} texts{added}."
    if mixed := sum(topic.mixed for topic in outcome.topics):
        line += f" {mixed} {'is' if mixed == 1 else 'are'} marked mixed: such a topic may hold several subjects."
    return [line]


def _scores(outcome: "Outcome") -> list[str]:
    if not (metrics := outcome.metrics):
        return []
    lines = [
        f"C_V {metrics['c_v']:.3f}: how much each topic's words go together in {outcome.scored_on}, from 0 to 1.",
        f"TU {metrics['tu']:.3f}: how far the topics have words of their own, from 0 to 1.",
    ]
    if "nmi" in metrics:
        lines.append(f"Against the labels: NMI {metrics['nmi']:.3f}, purity {metrics['purity']:.3f}.")
    if "drift_unknown_words" in metrics:
        lines.append(
            f"Of the new headlines, the champion did not know {metrics['drift_unknown_words']:.0%} of the words "
            f"and found no topic for {metrics['drift_no_topic']:.0%}; its topics' shares shifted by "
            f"{metrics['drift_share_shift']:.0%}."
        )
    return lines


def _changes(outcome: "Outcome") -> list[str]:
    names = {topic.id: topic.name for topic in outcome.topics} | outcome.ended_names
    lists = {"New topics": outcome.new_topics, "Topics that ended or were merged": outcome.ended_topics}
    named = {title: [f"{topic} {names.get(topic, '(hidden)')}" for topic in ids] for title, ids in lists.items()}
    return [f"{title}: {'; '.join(topics)}." for title, topics in named.items() if topics]
