"""Reading and changing a workspace's edits."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from nqtm.errors import InputError
from nqtm.files import replacing
from nqtm.inference.edits import Edits
from nqtm.inference.predictor import Topic
from nqtm.workspace import Workspace

MAX_NAME = 200


def read_edits(workspace: Workspace) -> Edits:
    if not workspace.edits.exists():
        return Edits()
    try:
        return Edits.load(workspace.edits)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{workspace.edits} cannot be read ({error}): mend it, or upgrade nqtm.") from None


def change_edits(workspace: Workspace, change: Callable[[Edits], Edits]) -> Edits:
    with workspace.lock("edits"):
        edits = change(read_edits(workspace))
        with replacing(workspace.edits) as draft:
            edits.save(draft)
    return edits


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
