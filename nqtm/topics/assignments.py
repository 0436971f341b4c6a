"""Every headline's topic, across versions, as one Parquet file."""

from collections.abc import Collection
from datetime import datetime
from pathlib import Path

import polars as pl

from nqtm.base.files import check_format, remove, replacing
from nqtm.errors import InputError
from nqtm.inference.edits import Edits
from nqtm.inference.predictor import Predictor, Topic
from nqtm.store.headlines import Store
from nqtm.store.manifest import DamageError
from nqtm.topics.editing import read_edits
from nqtm.workspace import Workspace

FORMAT = 1
_FORMAT_KEY = "nqtm.format"
_MODEL_KEY = "nqtm.model"  # The hash of the champion that wrote it. Version numbers start anew in another registry.
_NEXT_ID_KEY = "nqtm.next_id"  # Above those of every champion so far.
_SINCE_KEY = "nqtm.since"  # Where the champion's window begins; empty if it has no dates.
BATCH = 250_000

# `topic` and `name` are as users see them, edits included. `model_topic` lets an edit be undone.
_SCHEMA = pl.Schema(
    {
        "id": pl.String(),
        "topic": pl.Int64(),
        "name": pl.String(),
        "confidence": pl.Float32(),
        "version": pl.Int32(),
        "model_topic": pl.Int64(),
        "model_name": pl.String(),
    }
)
_BY_MODEL = ["id", "confidence", "version", "model_topic", "model_name"]


def scan_assignments(workspace: Workspace) -> pl.LazyFrame:
    """The headlines that a champion has seen, with their topics. A lone far date counts as none."""
    return Store(workspace).in_time().join(_stored(workspace), on="id", maintain_order="left")


def has_unassigned(workspace: Workspace) -> bool:
    waiting = Store(workspace).scan().select("id").join(_stored(workspace).select("id"), on="id", how="anti")
    return not waiting.head(1).collect().is_empty()


def with_topics(workspace: Workspace, headlines: pl.LazyFrame) -> pl.LazyFrame:
    """Some of the store's rows, each with its topic or null."""
    assigned = _stored(workspace).select("id", "topic", "name", "confidence")
    return headlines.join(assigned, on="id", how="left", maintain_order="left")


def in_topic(workspace: Workspace, topic: int) -> pl.LazyFrame:
    """The headlines of one topic, or of the one that it was merged into."""
    assigned = _stored(workspace).filter(topic=read_edits(workspace).shown_id(topic))
    own = Store(workspace).scan().join(assigned, on="id", how="semi", maintain_order="left")
    if own.head(1).collect().is_empty():
        raise InputError(f"No headline has topic {topic}: `nqtm topics` lists the topics that are not hidden.")
    return own


def update_assignments(
    workspace: Workspace,
    champion: Predictor,
    version: int,
    model: str,
    edits: Edits,
    since: datetime | None,
    until: datetime | None = None,
) -> None:
    """Have the champion assign the headlines of its window, which begins at `since`, and any that have no topic yet.

    Older ones keep what an earlier version gave them, so that a topic that has ended keeps its past. A champion that
    comes back finds them as it left them. Headlines after `until` are left for a later step of a replay.
    """
    with workspace.lock("assignments"):
        published = pl.col("published")
        headlines, stored = Store(workspace).in_time(), _stored(workspace)
        if changed := _metadata(workspace).get(_MODEL_KEY) != model:
            _keep_past(workspace, headlines)
            stored = _with_past(stored, workspace.past_assignments / f"{model}.parquet")
        if until:
            headlines = headlines.filter(published.is_null() | (published <= until))
        in_window = published.is_null() | (published >= since) if since else pl.lit(True)
        stale = pl.col("version").is_null() | (in_window & changed)
        joined = headlines.select("id", "text", "published").join(stored, on="id", how="left", maintain_order="left")
        table = joined.with_columns(stale=stale, text=pl.when(stale).then("text")).collect()
        parts = [table.filter(~pl.col("stale")).select(_BY_MODEL)]
        parts += [_assign(champion, version, batch) for batch in table.filter("stale").iter_slices(BATCH)]
        next_id = max(first_unused_id(workspace), *(topic.id + 1 for topic in champion.topics))
        metadata = {_FORMAT_KEY: str(FORMAT), _MODEL_KEY: model, _NEXT_ID_KEY: str(next_id)}
        metadata[_SINCE_KEY] = since.isoformat() if since else ""
        with replacing(workspace.assignments) as draft:
            _as_shown(pl.concat(parts), champion, edits).write_parquet(draft, metadata=metadata)


def retired_topics(workspace: Workspace, champion: Collection[int]) -> list[Topic]:
    """The topics that the champion does not have, and older headlines still do. Of their words, the name is left."""
    old = _stored(workspace).filter(pl.col("model_topic") >= 0, ~pl.col("model_topic").is_in(list(champion)))
    found = old.group_by("model_topic").agg(pl.col("model_name").sort_by("version").last(), pl.len()).collect()
    return [Topic(topic, name, name.split(", "), size, []) for topic, name, size in found.iter_rows()]


def assignments_fault(workspace: Workspace) -> str | None:
    if workspace.assignments.exists() and _read_whole(workspace.assignments) is None:
        return str(DamageError(workspace.assignments, "damaged"))
    return None


def drop_past_assignments(workspace: Workspace, models: Collection[str]) -> None:
    """Of all but these models."""
    for path in workspace.past_assignments.glob("*"):
        if path.stem not in models:
            remove(path)


def _keep_past(workspace: Workspace, headlines: pl.LazyFrame) -> None:
    """Save what the outgoing champion could not assign again: the topics of the headlines before its window."""
    metadata = _metadata(workspace)
    if not metadata or (since := metadata.get(_SINCE_KEY)) == "":
        return
    older = headlines.filter(pl.col("published") < datetime.fromisoformat(since)) if since else headlines
    past = _stored(workspace).select(_BY_MODEL).join(older.select("id"), on="id", how="semi").collect()
    if past.height:
        with replacing(workspace.past_assignments / f"{metadata[_MODEL_KEY]}.parquet") as draft:
            past.write_parquet(draft)


def _with_past(stored: pl.LazyFrame, file: Path) -> pl.LazyFrame:
    if not file.exists() or (past := _read_whole(file)) is None:
        return stored
    return pl.concat([stored.select(_BY_MODEL).join(past.lazy(), on="id", how="anti"), past.lazy()])


def _read_whole(file: Path) -> pl.DataFrame | None:
    content = file.read_bytes()
    try:
        return pl.read_parquet(content, columns=_BY_MODEL)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        return None


def first_unused_id(workspace: Workspace) -> int:
    """By what the workspace holds, which outlasts a change of registry. An id keeps its name and its past."""
    edits = read_edits(workspace)
    edited = max([*edits.names, *edits.merged, *edits.hidden], default=-1)
    return max(int(_metadata(workspace).get(_NEXT_ID_KEY, 0)), edited + 1)


def _stored(workspace: Workspace) -> pl.LazyFrame:
    if not _metadata(workspace):
        return _SCHEMA.to_frame().lazy()
    with workspace.assignments.open("rb") as file:  # Opened now, so that the frame outlives the next update.
        return pl.scan_parquet(file)


def _metadata(workspace: Workspace) -> dict[str, str]:
    if not workspace.assignments.exists():
        return {}
    try:
        with workspace.assignments.open("rb") as file:
            metadata = pl.read_parquet_metadata(file)
        check_format(str(workspace.assignments), int(metadata[_FORMAT_KEY]), FORMAT)
    except (pl.exceptions.ComputeError, KeyError):
        raise DamageError(workspace.assignments, "damaged") from None
    return metadata


def _assign(champion: Predictor, version: int, headlines: pl.DataFrame) -> pl.DataFrame:
    assignment = champion.assign(headlines["text"])
    names = {topic.id: topic.name for topic in champion.topics}
    return headlines.select(
        "id",
        confidence=pl.Series(assignment.confidence, dtype=pl.Float32),
        version=pl.lit(version, pl.Int32),
        model_topic=pl.Series(assignment.topic, dtype=pl.Int64),
    ).with_columns(model_name=pl.col("model_topic").replace_strict(names, default=None, return_dtype=pl.String))


def _as_shown(table: pl.DataFrame, champion: Predictor, edits: Edits) -> pl.DataFrame:
    """An id has one name throughout: the user's, else the champion's, else the last that it had."""
    table = table.with_columns(topic=edits.shown_ids(pl.col("model_topic")))
    last = table.drop_nulls("topic").select("topic", "version", "model_name").unique().sort("version", "model_name")
    names = dict(last.select("topic", "model_name").iter_rows())
    names |= {topic.id: topic.name for topic in edits.apply(champion.topics)} | edits.names
    name = pl.col("topic").replace_strict(names, default=None, return_dtype=pl.String)
    return table.with_columns(name=name).select(_SCHEMA.names())
