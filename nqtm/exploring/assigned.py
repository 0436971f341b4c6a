"""Stored rows with the topics that one version of the model gives them."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from nqtm.inference.edits import Edits, label
from nqtm.inference.predictor import Predictor, Topic
from nqtm.store.headlines import Store
from nqtm.topics.assignments import BATCH, with_topics
from nqtm.topics.editing import read_edits
from nqtm.workspace import Workspace

EXAMPLES = 3
_ADDED = pl.Schema({"topic": pl.Int64, "name": pl.String, "confidence": pl.Float32})


@dataclass(frozen=True)
class Assigner:
    """The model in `folder`. The workspace has the champion's answers, and any other's are worked out."""

    workspace: Workspace
    folder: Path
    is_champion: bool = True

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor.load(self.folder)

    @cached_property
    def edits(self) -> Edits:
        return read_edits(self.workspace)

    def assign(self, rows: pl.LazyFrame) -> pl.DataFrame:
        """`rows` need only their `id`, and gain `topic`, `name` and `confidence`."""
        if self.is_champion:
            table = with_topics(self.workspace, rows).collect(engine="streaming")
        else:
            table = rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in _ADDED.items()).collect()
        if (waiting := table["confidence"].is_null().arg_true()).is_empty():
            return table
        stored = Store(self.workspace).scan().select("id", "text")
        texts = table.select("id")[waiting].lazy().join(stored, on="id", how="left", maintain_order="left").collect()
        found = pl.concat(label(self.predictor, self.edits, batch["text"]) for batch in texts.iter_slices(BATCH))
        return table.with_columns(table[name].scatter(waiting, found[name].cast(kind)) for name, kind in _ADDED.items())


def within(topics: list[Topic], rows: pl.DataFrame) -> list[Topic]:
    """The topics that some assigned rows have, with their sizes and examples among those."""
    surest = pl.col("text").top_k_by(["confidence", "id"], 10 * EXAMPLES).unique(maintain_order=True)
    typical = pl.col("text").filter(pl.col("text").is_in([text for topic in topics for text in topic.examples]))
    groups = rows.group_by("topic").agg(pl.len(), surest=surest, typical=typical.unique())
    found = {topic: rest for topic, *rest in groups.iter_rows()}
    narrowed = []
    for topic in topics:
        if topic.id in found:
            size, sure, kept = found[topic.id]
            examples = dict.fromkeys([*(text for text in topic.examples if text in kept), *sure])
            narrowed.append(replace(topic, size=size, examples=list(examples)[: len(topic.examples) or EXAMPLES]))
    return narrowed
