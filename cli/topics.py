"""`nqtm topics`, and the commands that edit them: `name`, `merge` and `hide`."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nqtm.cli.options import JsonOption, ModelVersionOption, WorkspaceOption
from nqtm.cli.output import note, print_json, print_table, say
from nqtm.cli.registry import open_registry

if TYPE_CHECKING:
    from nqtm.inference.edits import Edits

IdsArgument = Annotated[list[int], typer.Argument(help="Topic ids, as `nqtm topics` lists them.")]


def topics(
    model_version: ModelVersionOption = None,
    search: Annotated[str | None, typer.Option(help="Only topics with this in their name or words.")] = None,
    examples: Annotated[bool, typer.Option("--examples", help="Show typical headlines.")] = False,
    output: Annotated[Path | None, typer.Option(help="Also write the words to a file, for `nqtm score`.")] = None,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Show the champion's topics."""
    from nqtm.evaluation import write_topics
    from nqtm.inference.predictor import Predictor
    from nqtm.topics.editing import read_edits
    from nqtm.topics.search import search_topics

    with open_registry(workspace) as registry:
        version = registry.get(model_version)
        predictor, edits = Predictor.load(registry.folder(version)), read_edits(registry.connection.workspace)
    shown = search_topics(predictor, edits, search) if search else edits.apply(predictor.topics)
    if output:
        write_topics([topic.words for topic in shown], output)
    if json:
        print_json([asdict(topic) for topic in shown])
    elif examples:
        for topic in shown:
            say(f"{topic.id}  {topic.name} ({topic.size:,})", "bold")
            for line in (", ".join(topic.words), *(f"- {example}" for example in topic.examples), ""):
                say(line and f"    {line}")
    elif shown:
        rows = [(topic.id, topic.name, topic.size, ", ".join(topic.words)) for topic in shown]
        print_table(["Id", "Name", "Size", "Words"], rows)
    hidden = sorted(edits.hidden & {edits.shown_id(topic.id) for topic in predictor.topics})
    note(
        f"Version {version.number}: {len(shown)} shown."
        + (f" Hidden: {', '.join(map(str, hidden))}." if hidden else "")
    )


def name(
    topic: Annotated[int, typer.Argument(metavar="ID", help="A topic's id.")],
    text: Annotated[str, typer.Argument(help="Its name; '' gives it its own words back.")],
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Name a topic. The name stays with its id."""
    from nqtm.topics.editing import named

    _edit(workspace, [topic], lambda edits: named(edits, topic, text), json)


def merge(
    ids: IdsArgument,
    undo: Annotated[bool, typer.Option("--undo", help="Take them apart again.")] = False,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Show several topics as one, under the first id."""
    from nqtm.topics.editing import merged, unmerged

    _edit(workspace, ids, lambda edits: (unmerged if undo else merged)(edits, ids), json)


def hide(
    ids: IdsArgument,
    undo: Annotated[bool, typer.Option("--undo", help="Show them again.")] = False,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Hide topics. Their headlines get no topic."""
    from nqtm.topics.editing import hidden

    _edit(workspace, ids, lambda edits: hidden(edits, ids, undo=undo), json)


def _edit(workspace: Path | None, ids: Sequence[int], change: Callable[["Edits"], "Edits"], json: bool) -> None:
    from nqtm.inference.predictor import read_topics
    from nqtm.topics.editing import change_edits, check_ids, read_edits
    from nqtm.tracking.champion import apply_champion

    with open_registry(workspace) as registry:
        home, known = registry.connection.workspace, read_topics(registry.folder(registry.get()))
        check_ids(read_edits(home), known, ids)
        edits = change_edits(home, change)
        apply_champion(registry)
    shown = {topic.id: topic for topic in edits.apply(known)}
    touched = dict.fromkeys(map(edits.shown_id, ids))
    if json:
        print_json(
            [
                {"id": topic, "hidden": topic in edits.hidden} | (asdict(shown[topic]) if topic in shown else {})
                for topic in touched
            ]
        )
        return
    for topic in touched:
        if topic in shown:
            say(f'Topic {topic} is "{shown[topic].name}": {", ".join(shown[topic].words[:8])}.')
        else:
            say(f"Topic {topic} is hidden." if topic in edits.hidden else f"Topic {topic} has ended.")
