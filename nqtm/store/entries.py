"""Telling a feed's later story, under an id that it has used before, from an entry whose title was edited."""

from datetime import datetime, timedelta
from difflib import SequenceMatcher
from typing import Any

import polars as pl

from nqtm.store.forgotten import with_hashes

ALIKE = 0.6
ANOTHER_DAY = timedelta(hours=12)
_MARK = "-"


def with_own_ids(entries: pl.DataFrame, stored: pl.LazyFrame, forgotten: pl.DataFrame, now: datetime) -> pl.DataFrame:
    """Give each entry the id of the story that it is. A later story's id is the entry's, with a hash of its title."""
    entry = pl.col("id").str.split(_MARK).list.first()
    used = entry.is_in(entries["id"].implode())
    dated = pl.when(pl.col("published") != pl.col("ingested")).then("published")
    known = with_hashes(stored.filter(used).with_columns(dated).collect(engine="streaming"))
    stories: dict[str, list[dict[str, Any]]] = {}
    for story in pl.concat([known, forgotten.filter(used)], how="diagonal").with_columns(entry=entry).to_dicts():
        stories.setdefault(story["entry"], []).append(story)
    ids = []
    for row in with_hashes(entries).with_columns(ingested=now).with_columns(dated).to_dicts():
        likeness = {story["id"]: _likeness(row, story) for story in stories.get(row["id"], [])}
        best = max(likeness, key=likeness.__getitem__, default=row["id"])
        ids.append(best if likeness.get(best, 0) >= 0 else f"{row['id']}{_MARK}{row['text_hash']}")
    return entries.with_columns(id=pl.Series(ids, dtype=pl.String))


def _likeness(entry: dict[str, Any], story: dict[str, Any]) -> int:
    """The title, the link and the date each speak for or against. Below 0, the entry is another story."""
    if story["text_hash"] is None:  # Of a story that release 0.1.0 forgot, only the id is known.
        return 0
    if entry["text_hash"] == story["text_hash"]:
        return 4
    words = [(row["text"] or "").casefold().split() for row in (entry, story)]
    if min(map(len, words)) < 4:  # Also in a script without spaces.
        words = [list("".join(title)) for title in words]
    score = 1 if SequenceMatcher(None, words[0], words[1]).ratio() >= ALIKE else -1
    if entry["url_hash"] and story["url_hash"]:
        score += 1 if entry["url_hash"] == story["url_hash"] else -2
    if entry["published"] and story["published"]:
        apart = abs(entry["published"] - story["published"])
        score += 1 if not apart else -2 if apart >= ANOTHER_DAY else 0
    return score
