"""`nqtm score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nqtm.cli.options import JsonOption, WorkspaceOption
from nqtm.cli.output import note, print_json, print_table, say
from nqtm.errors import InputError

if TYPE_CHECKING:
    from nqtm.evaluation import Reference, Score, Scorecard

_MISSING_SHOWN = 20


def score(
    files: Annotated[list[Path], typer.Argument(help="Files of topics: a topic a line, best word first, or JSON.")],
    reference: Annotated[
        str | None, typer.Option(help="An index or a corpus. Default: the workspace's reference.")
    ] = None,
    measure: Annotated[
        list[str] | None, typer.Option(help="c_v, npmi, uci, umass, c_p, c_a or all; may be repeated. Default: c_v.")
    ] = None,
    window: Annotated[int | None, typer.Option(help="Tokens in a window. Default: each measure's own.")] = None,
    words: Annotated[int | None, typer.Option(help="Score each topic's first N words. Default: all.")] = None,
    floor: Annotated[str, typer.Option(help="Counts below this become 0. palmetto means ten times the window.")] = "0",
    gamma: Annotated[int, typer.Option(help="The power of NPMI in C_V: 1, or 2 as in Palmetto before 0.1.4.")] = 1,
    vocabulary: Annotated[
        Path | None,
        typer.Option(help="The model's words, to draw random topics from. Default: equally frequent reference words."),
    ] = None,
    per_topic: Annotated[bool, typer.Option("--per-topic", help="Also list each topic's scores.")] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score any model's topics with Palmetto's coherence measures, beside random words."""
    from nqtm.evaluation import MEASURES, Measure, read_topics, score_topics
    from nqtm.evaluation.topic_files import read_text

    names = ",".join(measure or ["c_v"]).lower().replace(",", " ").split() or ["c_v"]
    least: Any = int(floor) if floor.isdecimal() else floor.lower()  # Measure checks it.
    asked = [Measure(name, window, least, gamma) for name in (MEASURES if "all" in names else dict.fromkeys(names))]
    # C_V never stands alone.
    measures = [*asked, Measure("npmi")] if "c_v" in names and "npmi" not in names and "all" not in names else asked
    models = {str(file): read_topics(file) for file in files}
    known = read_text(vocabulary).replace(",", " ").split() if vocabulary else None
    opened = _open(reference, workspace)
    cards = {file: score_topics(topics, opened, measures, known, words) for file, topics in models.items()}

    if as_json:
        print_json([_row(file, card, result) for file, card in cards.items() for result in card.scores[: len(asked)]])
    else:
        _print_side_by_side(cards, opened)
        for file, card in cards.items() if per_topic else ():
            _print_topics(file, card)
        say()
    _print_cautions(cards, as_json)


def _open(reference: str | None, folder: Path | None) -> "Reference":
    from nqtm.evaluation import open_reference
    from nqtm.evaluation.reference.index import is_index

    if reference and is_index(Path(reference)):
        return open_reference(reference)  # Without the workspace, which takes a fifth of a second to load.
    from nqtm.workspace import Workspace

    workspace = Workspace.find(folder)
    reference = reference or workspace.settings().reference
    if not reference:
        raise InputError("There is no reference to score on: give --reference, a corpus or an index of one.")
    if workspace.root.is_dir() or is_index(Path(reference).expanduser()):
        return open_reference(reference, workspace.references)
    opened = open_reference(reference)  # Scoring creates no workspace.
    note(f"Indexed {opened.name} for this command alone. To keep an index, run `nqtm reference build`.")
    return opened


def _row(file: str, card: "Scorecard", result: "Score") -> dict[str, Any]:
    row = {"file": file, **result.model_dump(), **card.model_dump(exclude={"scores"})}
    if result.measure == "c_v":
        npmi = next(other for other in card.scores if other.measure == "npmi")
        row.update(npmi=npmi.mean, too_small=result.too_small or npmi.too_small)
    return row


def _print_side_by_side(cards: dict[str, "Scorecard"], reference: "Reference") -> None:
    say(f"Reference: {reference.name} ({reference.documents:,} documents, {reference.tokens:,} tokens)")
    say()
    rows: list[list[object]] = []
    for results in zip(*(card.scores for card in cards.values()), strict=True):
        rows.append([_title(results[0]), *(result.mean for result in results)])
        rows.append(["  random words", *(result.random for result in results)])
    rows.append(["TU", *(card.tu for card in cards.values())])
    rows.append(["coverage", *(card.coverage for card in cards.values())])
    rows.append(["topics", *(len(card.topics) for card in cards.values())])
    rows.append(["words a topic", *(max(len(topic.words) for topic in card.topics) for card in cards.values())])
    print_table(["", *cards], rows)


def _title(result: "Score") -> str:
    settings = [
        f"window {result.window}" if result.window else "whole documents",
        *([f"γ = {result.gamma}"] if result.gamma else []),
        *([f"floor {result.floor}"] if result.floor else []),
    ]
    return f"{result.measure} ({', '.join(settings)})"


def _print_topics(file: str, card: "Scorecard") -> None:
    say()
    say(file, style="bold")
    print_table(
        ["place", *(result.measure for result in card.scores), "TU", "coverage", "words"],
        (
            [n + 1, *(result.scores[n] for result in card.scores), topic.tu, topic.coverage, ", ".join(topic.words)]
            for n, topic in enumerate(card.topics)
        ),
    )


def _print_cautions(cards: dict[str, "Scorecard"], as_json: bool) -> None:
    tell = note if as_json else say
    for file, card in cards.items():
        if card.missing:
            more = len(card.missing) - _MISSING_SHOWN
            rest = f", and {more} more (--json lists all)" if more > 0 else ""
            tell(f"{file}: Missing from the reference: {', '.join(card.missing[:_MISSING_SHOWN])}{rest}.")
        for warning in card.warnings:
            tell(f"{file}: {warning}", style="yellow")
    if len({len(topic.words) for card in cards.values() for topic in card.topics}) > 1:
        tell("The topics differ in length, and shorter ones tend to score higher: even them with --words.", "yellow")
