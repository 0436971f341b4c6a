"""From a sheet in which a person has changed topics' names to corrections, and taking those back."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from difflib import SequenceMatcher

import polars as pl

from nqtm.base.nearest import key_of, nearest, nearest_ids
from nqtm.base.records import Record, Records
from nqtm.errors import InputError
from nqtm.inference.edits import label
from nqtm.inference.predictor import Predictor, Topic
from nqtm.inference.steering import Correction, NamedSubject
from nqtm.sources.sheets import Sheet
from nqtm.store.headlines import Store
from nqtm.topics.assignments import names_so_far, with_topics
from nqtm.topics.editing import UndoableEdits, checked_name
from nqtm.topics.steering import Change

SLIP = 0.8  # Two names this alike, and of nearly one length, may be one name and a slip of the keys.
SLIP_LETTERS = 2
MANY_NEW_NAMES = 10


class Moved(Record, frozen=True):
    """A correction. `row` is the id of its stored row, if the sheet gave that. One not `stored` is an example."""

    number: int
    made: datetime
    text: str
    topic: int
    name: str
    was: int | None
    stored: bool
    row: str | None


class Corrected(Record, frozen=True):
    """`corrected` of the sheet's `rows` were changed in its `column`. `examples` of those are not in the store."""

    corrected: int
    examples: int
    rows: int
    column: str
    new_subjects: list[str]
    corrections: list[Moved]


def correct(change: Change, sheet: Sheet, champion: Predictor) -> Corrected:
    """A row was changed if its name is none that its topic has ever had, since a sheet may be older than the model."""
    past, now = names_so_far(change.workspace), change.names()
    had = {(topic, key_of(name)) for topic, names in past.items() for name in names}
    had |= {(topic, key_of(name)) for topic, name in [*now.items(), *change.edits.names.items()]}
    rows, pairs = sheet.rows, sheet.rows.select("topic", "name").drop_nulls("name").unique().sort(pl.all())
    pairs = pairs.with_columns(
        same=pl.Series([(topic, key_of(name)) in had for topic, name in pairs.rows()], dtype=pl.Boolean)
    )
    _remark(len(rows.filter(pl.col("name").is_null(), pl.col("topic").is_not_null())), "an empty name")
    rows = rows.join(pairs, on=["topic", "name"], nulls_equal=True, maintain_order="left").filter(~pl.col("same"))

    ids = {key_of(name): topic for topic, names in sorted(past.items()) for name in names if topic in change.shown}
    ids |= {key_of(name): topic for topic, name in change.edits.names.items() if topic not in change.steering.splits}
    ids |= {key_of(name): topic for topic, name in now.items()}
    ids |= {key_of(name): topic for topic, name in pairs.filter("same").select("topic", "name").rows()}
    rows = _as_stored(change, rows, champion)
    new = _new_names(sheet, rows["name"].unique(maintain_order=True), ids, now)
    for name in new:
        ids[key_of(name)] = change.new_id()
        change.add_subject(NamedSubject(ids[key_of(name)], name, [], from_sheet=True))
    targets = pl.Series([ids[key_of(name)] for name in rows["name"]], dtype=pl.Int64)
    targets = change.steering.in_parts(targets, rows["text"]).replace(change.edits.merged)
    rows = _really_moved(change, sheet, rows.with_columns(to=targets))

    earlier, made = change.steering.corrections, datetime.now(UTC).isoformat(timespec="seconds")
    number, batch = (earlier[-1].number + 1, earlier[-1].sheet + 1) if earlier else (1, 1)
    moves = rows.select("text", "to", "was", "stored", "id").rows()
    added = [Correction(number + place, batch, made, *move) for place, move in enumerate(moves)]
    names = {topic: names[-1] for topic, names in past.items()} | change.names()
    involved = dict(rows.select("to", "name").rows()) | {one.was: "" for one in added if one.was in change.shown}
    change.keep(change.shown.get(topic) or _unseen(topic, names.get(topic, name)) for topic, name in involved.items())
    change.steering = replace(change.steering, corrections=[*earlier, *added])
    return Corrected(
        corrected=len(added),
        examples=sum(not correction.stored for correction in added),
        rows=len(sheet.rows),
        column=sheet.column,
        new_subjects=new,
        corrections=listed_corrections(replace(change.edits, steering=change.steering), change.own, added),
    )


def listed_corrections(
    edits: UndoableEdits, own: Sequence[Topic], some: Iterable[Correction] | None = None
) -> Records[Moved]:
    names = {topic: kept.topic.name for topic, kept in edits.steering.kept.items()} | edits.names
    names |= {topic.id: topic.name for topic in edits.apply(own)}
    return Records(
        Moved(**vars(one) | {"topic": edits.shown_id(one.topic), "name": names[edits.shown_id(one.topic)]})
        for one in (edits.steering.corrections if some is None else some)
    )


def undo_corrections(change: Change, which: str | int | Iterable[int]) -> Records[Moved]:
    """`which` is "last" for those of the last sheet, "all", or numbers. A subject that only they made goes too."""
    corrections = change.steering.corrections
    if not corrections:
        raise InputError("There are no corrections to undo.")
    if which in ("last", "all"):
        numbers = {one.number for one in corrections if which == "all" or one.sheet == corrections[-1].sheet}
    elif isinstance(which, str) and not re.fullmatch(r"[0-9]{1,18}([, ]+[0-9]{1,18})*", which.strip()):
        raise InputError(f"Cannot undo {which!r}: give last, all, or the numbers of corrections, such as 3,4.")
    elif isinstance(which, str):
        numbers = set(map(int, re.findall(r"\d+", which)))
    else:
        numbers = set(map(int, which)) if isinstance(which, Iterable) else {int(which)}
    if unknown := numbers - (known := {one.number for one in corrections}):
        raise InputError(f"There is no correction {min(unknown)}: {nearest_ids(min(unknown), known)}.")
    left = [one for one in corrections if one.number not in numbers]
    targets = {one.topic for one in left}
    subjects = [one for one in change.steering.subjects if not one.from_sheet or one.hints or one.id in targets]
    change.steering = replace(change.steering, corrections=left, subjects=subjects)
    return listed_corrections(change.edits, change.own, (one for one in corrections if one.number in numbers))


def _as_stored(change: Change, rows: pl.DataFrame, champion: Predictor) -> pl.DataFrame:
    """The rows with their stored `text`, an `id` only if it is a stored one, and the topic that each `was` in."""
    id, text = pl.col("id"), pl.col("text")
    store = Store(change.workspace).scan().select("id", "text")
    store = store.filter(id.is_in(rows["id"].drop_nulls().implode()) | text.is_in(rows["text"].drop_nulls().implode()))
    found = with_topics(change.workspace, store).collect()
    texts = id.replace_strict(found["id"], found["text"], default=None, return_dtype=pl.String)
    rows = rows.with_columns(id=pl.when(texts.is_not_null()).then(id), text=pl.coalesce(texts, text))
    _remark(rows["text"].null_count(), "neither a text nor a stored id")
    rows = rows.drop_nulls("text")
    assigned = found.drop_nulls("confidence")
    predicted = pl.lit(label(champion, change.edits, rows["text"])["topic"])
    was = pl.when(id.is_in(assigned["id"].implode())).then(
        id.replace_strict(assigned["id"], assigned["topic"], default=None, return_dtype=pl.Int64)
    )
    return rows.with_columns(stored=text.is_in(found["text"].implode()), was=was.otherwise(predicted))


def _new_names(sheet: Sheet, names: Iterable[str], ids: Mapping[str, int], now: Mapping[int, str]) -> list[str]:
    new: dict[str, str] = {}
    for name in names:
        if key_of(name) not in ids:
            new.setdefault(key_of(name), checked_name(name))
    unknown = sheet.rows["name"].drop_nulls().str.to_lowercase().is_in([name.lower() for name in new.values()])
    if len(new) > MANY_NEW_NAMES and 2 * unknown.sum() > len(unknown):
        raise InputError(
            f"Most names in the column {sheet.column!r} are no topic's, such as {next(iter(new.values()))!r}, so "
            "nothing was corrected. Give a sheet from this workspace, or add the names with `nqtm subjects import`."
        )
    known = list(now.values())
    for key, name in new.items():
        others = (other for other in known if abs(len(other) - len(key)) <= SLIP_LETTERS)
        if close := [other for other in others if _is_slip(key, key_of(other))]:
            raise InputError(
                f"No topic is called {name!r}, which looks like a slip: {nearest(name, close)}. Nothing was corrected. "
                "Mend the name, or if it is a new subject, add it first with `nqtm subjects add`."
            )
        known.append(name)
    return list(new.values())


def _is_slip(name: str, other: str) -> bool:
    return sorted(name) == sorted(other) or SequenceMatcher(None, name, other).ratio() >= SLIP


def _really_moved(change: Change, sheet: Sheet, rows: pl.DataFrame) -> pl.DataFrame:
    """Not the rows that have their topic already, but for the examples in a table that the user made."""
    rows = rows.unique(["id", "text", "to"], keep="first", maintain_order=True)
    if len(torn := rows.filter(pl.struct("id", "text").is_duplicated())):
        first, second = torn.filter(text=torn["text"][0])["line"][:2]
        raise InputError(f"Rows {first} and {second} give the same text different names: make them agree.")
    again = pl.col("text").is_in([one.text for one in change.steering.corrections])
    there = pl.col("to").eq_missing(pl.col("was"))
    _remark(
        len(rows.filter(there, ~again, pl.col("topic").is_not_null())),
        "the name of the topic that it is in, beside another id (only names are read)",
    )
    return rows.filter(~there | ~(again | pl.col("stored") | sheet.by_nqtm))


def _unseen(topic: int, name: str) -> Topic:
    return Topic(topic, name, re.findall(r"[^\W_]+", name.lower()) or [name], 0, [])


def _remark(count: int, fault: str) -> None:
    if count:
        rows = "1 row was left as it is, since it has" if count == 1 else f"{count:,} rows were left, since each has"
        logging.getLogger(__name__).warning("%s %s.", rows, fault)
