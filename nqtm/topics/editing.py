"""A workspace's edits, and finding topics as its user sees them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from nqtm.base.files import replacing
from nqtm.base.records import Record, Records, records_html
from nqtm.errors import InputError
from nqtm.inference.edits import Edits
from nqtm.inference.predictor import Predictor, Topic, read_topics
from nqtm.workspace import Workspace

MAX_NAME = 200


class Topics(Records[Topic]):
    """A version's topics as users see them, by id. `hidden` has the ids of those that are left out."""

    def __init__(self, topics: Iterable[Topic], version: int, hidden: list[int]) -> None:
        super().__init__(topics)
        self.version, self.hidden = version, hidden

    def _repr_html_(self) -> str:
        return records_html(f"The topics of version {self.version}", self)


class Edited(Record, frozen=True):
    """An id after an edit. `topic` is None if it is hidden, or has ended."""

    id: int
    hidden: bool
    topic: Topic | None


def shown_topics(model: Path, version: int, edits: Edits, search: str | None = None) -> Topics:
    own = read_topics(model)
    shown = search_topics(Predictor.load(model), edits, search) if search else edits.apply(own)
    return Topics(shown, version, sorted(edits.hidden & {edits.shown_id(topic.id) for topic in own}))


def read_edits(workspace: Workspace) -> Edits:
    if not workspace.edits.exists():
        return Edits()
    try:
        return Edits.load(workspace.edits)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{workspace.edits} cannot be read ({error}): mend it, or upgrade nqtm.") from None


def change_edits(
    workspace: Workspace, topics: Sequence[Topic], ids: Sequence[int], change: Callable[[Edits], Edits]
) -> Records[Edited]:
    """Change those of the champion's `topics` that have these `ids`, and say what they are now."""
    with workspace.lock("edits"):
        check_ids(before := read_edits(workspace), topics, ids)
        edits = change(before)
        with replacing(workspace.edits) as draft:
            edits.save(draft)
    shown = {topic.id: topic for topic in edits.apply(topics)}
    touched = dict.fromkeys(map(edits.shown_id, ids))
    return Records(Edited(id=topic, hidden=topic in edits.hidden, topic=shown.get(topic)) for topic in touched)


def check_ids(edits: Edits, topics: Sequence[Topic], ids: Sequence[int]) -> None:
    """Refuse an id that is none of `topics`, nor one that they were merged into."""
    known = {shown for topic in topics for shown in (topic.id, edits.shown_id(topic.id))}
    for topic in ids:
        if topic not in known:
            raise InputError(f"The champion has no topic {topic}: `nqtm topics` lists those that it has.")


def named(edits: Edits, topic: int, name: str) -> Edits:
    """An empty name gives the topic its own words back."""
    name = " ".join(name.split())
    if len(name) > MAX_NAME:
        raise InputError(f"The name has {len(name)} characters: shorten it to at most {MAX_NAME}.")
    names = edits.names | {edits.shown_id(topic): name}
    return replace(edits, names={topic: name for topic, name in names.items() if name})


def merged(edits: Edits, ids: Sequence[int]) -> Edits:
    """Show all of `ids` under the first, which takes the first name that any of them was given."""
    if not ids:
        raise InputError("Give two or more topics to merge.")
    target, *others = dict.fromkeys(map(edits.shown_id, ids))
    if not others:
        raise InputError("Those ids are one topic already: give two or more topics to merge.")
    moved = [*others, *(topic for topic, shown in edits.merged.items() if shown in others)]
    name = next((edits.names[topic] for topic in (target, *others) if topic in edits.names), "")
    return named(replace(edits, merged=edits.merged | dict.fromkeys(moved, target)), target, name)


def unmerged(edits: Edits, ids: Sequence[int]) -> Edits:
    """Free each of `ids`, and whatever was merged into it."""
    return replace(edits, merged={topic: shown for topic, shown in edits.merged.items() if not {topic, shown} & {*ids}})


def hidden(edits: Edits, ids: Sequence[int], *, undo: bool) -> Edits:
    shown = set(map(edits.shown_id, ids))
    return replace(edits, hidden=edits.hidden - shown if undo else edits.hidden | shown)


def search_topics(predictor: Predictor, edits: Edits, query: str) -> list[Topic]:
    """The topics whose name or words hold `query` in any form, after the one that the model itself gives it."""
    columns = predictor.vectorizer.transform([query]).indices
    forms = {query.casefold(), *(predictor.vectorizer.words[column] for column in columns if len(columns) == 1)}
    likeliest = edits.shown_id(int(predictor.assign([query]).topic[0]))
    found = [
        topic
        for topic in edits.apply(predictor.topics)
        if topic.id == likeliest
        or any(f" {form}" in f" {text.casefold()}" for form in forms for text in (topic.name, *topic.words))
    ]
    return sorted(found, key=lambda topic: topic.id != likeliest)
