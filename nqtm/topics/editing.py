"""A workspace's edits, and finding topics as its user sees them."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from nqtm.base.files import replacing
from nqtm.base.records import Record, Records, records_html
from nqtm.errors import InputError
from nqtm.inference.edits import Edits
from nqtm.inference.predictor import Topic, read_topics
from nqtm.inference.steering import FILE, Steering
from nqtm.store.selection import still_stored
from nqtm.workspace import Workspace

MAX_NAME = 200


@dataclass(frozen=True)
class UndoableEdits(Edits):
    """`own_names` has the name, or "", that each topic had before others were merged into it."""

    own_names: dict[int, str] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> Self:
        stored = json.loads(path.read_text(encoding="utf-8-sig")).get("own_names", {})
        return replace(super().load(path), own_names={int(topic): str(name) for topic, name in stored.items()})

    def save(self, path: Path) -> None:
        super().save(path)
        stored = json.loads(path.read_bytes()) | {"own_names": self.own_names}
        path.write_text(json.dumps(stored, ensure_ascii=False, indent=2), encoding="utf-8")


class Topics(Records[Topic]):
    """A version's topics as users see them, by id. `hidden` has the ids of those that are left out."""

    def __init__(self, topics: Iterable[Topic], version: int, hidden_names: dict[int, str]) -> None:
        super().__init__(topics)
        self.version, self.hidden, self.hidden_names = version, sorted(hidden_names), hidden_names

    def _repr_html_(self) -> str:
        return records_html(f"The topics of version {self.version}", self)


class Edited(Record, frozen=True):
    """An id after an edit. `topic` is None if it is hidden, or has ended."""

    id: int
    name: str | None
    hidden: bool
    topic: Topic | None


class Theme(Record, frozen=True):
    """A group of like topics, the largest first."""

    name: str
    size: int
    topics: list[Topic]


def by_theme(topics: Iterable[Topic]) -> Records[Theme]:
    """The largest first. A topic without a theme, such as a subject that no model has learnt yet, is one of its own."""
    groups: dict[str, list[Topic]] = {}
    for topic in sorted(topics, key=lambda topic: -topic.size):
        groups.setdefault(topic.theme or topic.name, []).append(topic)
    themes = (Theme(name=name, size=sum(topic.size for topic in own), topics=own) for name, own in groups.items())
    return Records(sorted(themes, key=lambda theme: -theme.size))


def shown_topics(workspace: Workspace, model: Path, version: int) -> Topics:
    edits = read_edits(workspace)
    own = edits.steering.apply(read_topics(model))
    hidden = {topic: name for topic, name in _names(edits, own).items() if topic in edits.hidden}
    return Topics(without_forgotten(workspace, edits.apply(own)), version, hidden)


def _names(edits: Edits, topics: Sequence[Topic]) -> dict[int, str]:
    """Those of hidden topics too."""
    return {topic.id: topic.name for topic in replace(edits, hidden=frozenset()).apply(topics)}


def without_forgotten(workspace: Workspace, topics: Sequence[Topic]) -> list[Topic]:
    """A model keeps its examples, also one that the user has forgotten since."""
    kept = still_stored(workspace, [example for topic in topics for example in topic.examples])
    return [replace(topic, examples=[text for text in topic.examples if text in kept]) for topic in topics]


def read_edits(workspace: Workspace) -> UndoableEdits:
    path = workspace.steering / FILE
    try:
        steering, path = Steering.load(workspace.steering), workspace.edits
        return replace(UndoableEdits.load(path) if path.exists() else UndoableEdits(), steering=steering)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} cannot be read ({error}): mend it, or upgrade nqtm.") from None


def change_edits(
    workspace: Workspace,
    topics: Sequence[Topic],
    ids: Sequence[int],
    change: Callable[[UndoableEdits], UndoableEdits],
    retired: Sequence[Topic] = (),
) -> Records[Edited]:
    """Change some of the champion's `topics`, or of the `retired` ones, and say what these `ids` are now."""
    with workspace.lock("edits"):
        check_ids(before := read_edits(workspace), [*topics, *retired], ids)
        edits = change(before)
        with replacing(workspace.edits) as draft:
            edits.save(draft)
    shown = {topic.id: topic for topic in (*edits.apply(retired), *without_forgotten(workspace, edits.apply(topics)))}
    touched, names = dict.fromkeys(map(edits.shown_id, ids)), _names(edits, retired) | _names(edits, topics)
    return Records(
        Edited(id=topic, name=names.get(topic), hidden=topic in edits.hidden, topic=shown.get(topic))
        for topic in touched
    )


def check_ids(edits: Edits, topics: Sequence[Topic], ids: Sequence[int]) -> None:
    """Refuse an id that is none of `topics`, nor one that they were merged into."""
    known = {shown for topic in topics for shown in (topic.id, edits.shown_id(topic.id))}
    for topic in ids:
        if topic not in known:
            raise InputError(f"The champion has no topic {topic}, and no headline has it: `nqtm topics` lists them.")


def named(edits: UndoableEdits, topic: int, name: str) -> UndoableEdits:
    """An empty name gives the topic its own words back."""
    names = edits.names | {edits.shown_id(topic): checked_name(name)}
    return replace(edits, names={topic: name for topic, name in names.items() if name})


def checked_name(name: str) -> str:
    name = " ".join(name.split())
    if len(name) > MAX_NAME:
        raise InputError(f"The name has {len(name)} characters: shorten it to at most {MAX_NAME}.")
    return name


def merged(edits: UndoableEdits, ids: Sequence[int]) -> UndoableEdits:
    """Show all of `ids` under the first, which takes the first name that any of them was given."""
    if not ids:
        raise InputError("Give two or more topics to merge.")
    target, *others = dict.fromkeys(map(edits.shown_id, ids))
    if not others:
        raise InputError("Those ids are one topic already: give two or more topics to merge.")
    if (out := sorted(edits.hidden & {target, *others})) and len(out) <= len(others):
        listed = " ".join(map(str, out))
        raise InputError(f"Topic {out[0]} is hidden: first hide the others too, or run `nqtm hide --undo {listed}`.")
    if target not in edits.merged.values():
        edits = replace(edits, own_names=edits.own_names | {target: edits.names.get(target, "")})
    moved = [*others, *(topic for topic, shown in edits.merged.items() if shown in others)]
    name = next((edits.names[topic] for topic in (target, *others) if topic in edits.names), "")
    return named(replace(edits, merged=edits.merged | dict.fromkeys(moved, target)), target, name)


def unmerged(edits: UndoableEdits, ids: Sequence[int]) -> UndoableEdits:
    """Free each of `ids`, and whatever was merged into it. Each has its own name again, and hidden stays hidden."""
    freed = {topic: shown for topic, shown in edits.merged.items() if {topic, shown} & {*ids}}
    left = {topic: shown for topic, shown in edits.merged.items() if topic not in freed}
    alone = {*freed, *freed.values()} - {*left.values()}
    names = edits.names | {topic: name for topic, name in edits.own_names.items() if topic in alone}
    for topic, shown in freed.items():
        if names.get(shown) == edits.names.get(topic) != edits.own_names.get(shown):  # The name was this one's.
            names[shown] = edits.own_names.get(shown, "")
    return replace(
        edits,
        names={topic: name for topic, name in names.items() if name},
        merged=left,
        hidden=edits.hidden | {topic for topic, shown in freed.items() if shown in edits.hidden},
        own_names={topic: name for topic, name in edits.own_names.items() if topic not in alone},
    )


def hidden(edits: UndoableEdits, ids: Sequence[int], *, undo: bool) -> UndoableEdits:
    shown = set(map(edits.shown_id, ids))
    left = frozenset(topic for topic in edits.hidden if edits.shown_id(topic) not in shown)
    return replace(edits, hidden=left if undo else edits.hidden | shown)
