"""Topics by the values of a column: counts and shares, where a topic is unusually common, and a number's mean."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

import numpy as np
import polars as pl

from nqtm.sources.cell_types import LIST, spelt
from nqtm.store.columns import Column

BLANK = ""  # The value of a row that has none.
MOST_VALUES = 50  # Numbers with more are counted in ranges, and dates in months.
RANGES = 5
CHANCE = 0.05  # That a table without any real difference shows one.
LEAST_RATIO = 1.5
FEWEST = 5
LEAST_SHIFT = 0.2  # standard deviations


@dataclass(frozen=True)
class Unusual:
    """The topic has `count` of the texts with this `value`. That is a `share` of them, against `elsewhere`."""

    value: str
    count: int
    share: float
    elsewhere: float


@dataclass(frozen=True)
class Breakdown:
    """One topic. `per` has its number of texts for each value, and `shares` its share of each value's texts.

    A column of numbers also gives it a `mean`, and `differs` says if that is clearly off the other texts'.
    """

    per: dict[str, int] = field(default_factory=dict)
    shares: dict[str, float] = field(default_factory=dict)
    unusual: list[Unusual] = field(default_factory=list)
    mean: float | None = None
    differs: Literal["higher", "lower"] | None = None


@dataclass(frozen=True)
class Totals:
    """The `column` as a whole: all texts for each value, those without a topic included, and their `mean`."""

    column: str
    per: dict[str, int]
    mean: float | None


def by_value(rows: pl.DataFrame, column: Column) -> tuple[pl.DataFrame, list[str]]:
    """The rows with their `value` as text, and the values in the order to show. A list gives a row for each item."""
    cells, dtype = column.cells, column.dtype
    distinct = rows.select(cells.explode() if dtype == LIST else cells).to_series().unique().drop_nulls().sort()
    if dtype.is_numeric() and len(distinct) > MOST_VALUES:
        value, order = _ranges(rows[column.stored], column)
    elif dtype.is_temporal() and len(distinct) > MOST_VALUES:
        value, order = cells.dt.to_string("%Y-%m"), distinct.dt.to_string("%Y-%m").unique().sort().to_list()
    elif dtype.is_numeric() or dtype.is_temporal():
        order = distinct.to_frame().select(spelt(cells, dtype)).to_series().to_list()
        value = cells.replace_strict(distinct, order, default=None, return_dtype=pl.String)
    else:
        rows = rows.explode(column.stored) if dtype == LIST else rows
        value = cells.cast(pl.String)
        counts = rows.group_by(value.alias("value")).len().drop_nulls()
        order = counts.sort("len", "value", descending=[True, False])["value"].to_list()
    return rows.with_columns(value=value.fill_null(BLANK)), order + [BLANK] * rows[column.stored].has_nulls()


def _ranges(numbers: pl.Series, column: Column) -> tuple[pl.Expr, list[str]]:
    """Each has about as many rows, and is named by its least and its greatest number."""
    ordered = numbers.drop_nulls().sort()
    starts = ordered.gather(np.arange(RANGES) * len(ordered) // RANGES).unique().sort()
    places = [*ordered.search_sorted(starts, side="left"), len(ordered)]
    ends = ordered.gather([place for start, end in pairwise(places) for place in (start, end - 1)])
    spelling = ends.to_frame().select(spelt(column.cells, column.dtype)).to_series().to_list()
    names = [" to ".join(dict.fromkeys(pair)) for pair in zip(spelling[::2], spelling[1::2], strict=True)]
    place = pl.sum_horizontal(column.cells >= start for start in starts)
    return place.replace_strict(dict(enumerate(names, 1)), default=None, return_dtype=pl.String), names


def break_down(rows: pl.DataFrame, column: Column) -> tuple[dict[int, Breakdown], Totals]:
    """Of `rows` that have the column and a `topic`, by topic."""
    rows = rows.select("topic", column.stored)
    valued, order = by_value(rows, column)
    # Rows without a value say nothing of where a topic is common: their file may just lack the column.
    known = rows.drop_nulls(column.stored)
    count, total, size = pl.col("count"), pl.col("total"), pl.col("size")
    cells = (
        valued.group_by("topic", "value")
        .agg(count=pl.len().cast(pl.Int64))
        .with_columns(total=count.sum().over("value"))
        .join(known.group_by("topic").agg(size=pl.len().cast(pl.Int64)), on="topic", how="left")
        .with_columns(share=count / total, elsewhere=(size - count) / (known.height - total))
        .sort(pl.col("value").cast(pl.Enum(order)))
    )
    unusual, means = _unusual(cells, known.height), _means(known, column) if column.dtype.is_numeric() else {}
    topics = {
        topic: Breakdown(
            dict(own.select("value", "count").iter_rows()),
            dict(own.select("value", "share").iter_rows()),
            unusual.get(topic, []),
            *means.get(topic, (None, None)),
        )
        for (topic,), own in cells.drop_nulls("topic").group_by("topic")
    }
    mean = known.select(column.cells.mean()).item() if column.dtype.is_numeric() else None
    return topics, Totals(column.name, dict(cells.select("value", "total").iter_rows()), mean)


def _unusual(cells: pl.DataFrame, texts: int) -> dict[int, list[Unusual]]:
    """By Fisher's exact test, allowing for every pair of topic and value that could have stood out."""
    from scipy.stats import hypergeom

    cells = cells.drop_nulls("topic").filter(pl.col("value") != BLANK, pl.col("total") >= FEWEST)
    pairs = cells["topic"].n_unique() * cells["value"].n_unique()
    share, elsewhere = pl.col("share"), pl.col("elsewhere")
    cells = cells.filter(pl.col("count") >= FEWEST, pl.col("total") < texts, share >= LEAST_RATIO * elsewhere)
    chance = hypergeom.sf(cells["count"].to_numpy() - 1, texts, cells["size"].to_numpy(), cells["total"].to_numpy())
    surplus = pl.col("count") - pl.col("total") * elsewhere
    found: dict[int, list[Unusual]] = {}
    cells = cells.filter(chance * pairs < CHANCE).sort(surplus, descending=True, maintain_order=True)
    for topic, *row in cells.select("topic", "value", "count", "share", "elsewhere").iter_rows():
        found.setdefault(topic, []).append(Unusual(*row))
    return found


def _means(known: pl.DataFrame, column: Column) -> dict[int, tuple[float, Literal["higher", "lower"] | None]]:
    """A difference is judged on ranks, so that a few huge values make none."""
    from scipy.special import ndtr

    rank, texts = column.cells.rank(), known.height
    ranked = known.with_columns(rank=((rank - rank.mean()) / rank.std(ddof=0)).fill_nan(0.0))
    groups = ranked.group_by("topic").agg(pl.len(), mean=column.cells.mean(), rank=pl.mean("rank")).drop_nulls("topic")
    overall, means = known.select(column.cells.mean()).item(), {}
    for topic, size, mean, shift in groups.iter_rows():
        rest = max(texts - size, 1)
        chance = 2 * ndtr(-abs(shift) * np.sqrt(size * (texts - 1) / rest)) * groups.height
        clear = size >= FEWEST and chance < CHANCE and abs(shift) * texts / rest >= LEAST_SHIFT
        way: Literal["higher", "lower"] = "higher" if shift > 0 else "lower"
        means[topic] = mean, way if clear and (mean - overall) * shift > 0 else None
    return means
