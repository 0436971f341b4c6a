"""The values by which `per` counts a column's rows: its own, or ranges and months where it has too many."""

from itertools import pairwise

import numpy as np
import polars as pl

from nqtm.sources.cell_types import LIST, spelt
from nqtm.store.columns import Column

BLANK = ""  # The value of a row that has none.
MOST_VALUES = 50  # Numbers with more are counted in ranges, and dates in months.
RANGES = 5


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
