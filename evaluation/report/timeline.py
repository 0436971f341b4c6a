"""Topics' shares over time, as sparklines and as a heat map."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nqtm.base.stretches import DAY, WEEK, Stretch
from nqtm.news.coverage import Mark
from nqtm.news.trends import Counter, Trends, find_trends

MOST_COLUMNS = 64
MOST_ROWS = 120
MOST_TICKS = 6
# The oldest headlines, up to this share, may at most double the time axis: a stray 1970 must not set its scale.
STRAYS = 0.002


@dataclass(frozen=True)
class Series:
    """One topic, with a value for each column. A column with no headlines at all has the share NaN."""

    id: int
    name: str
    counts: NDArray[np.int64]
    shares: NDArray[np.float64]
    peak: int  # The column of its largest share, if possible one that is neither thin nor partial.

    def runs(self) -> list[list[tuple[float, float]]]:
        """The stretches between gaps, as points in a square of side 100 whose top is the topic's own peak."""
        width, heights = 100 / len(self.shares), 100 - 94 * (self.shares / (self.shares[self.peak] or 1)).clip(max=1)
        known = np.flatnonzero(~np.isnan(heights))
        return [
            [
                (run[0] * width, heights[run[0]]),
                *(((column + 0.5) * width, heights[column]) for column in run),
                ((run[-1] + 1) * width, heights[run[-1]]),
            ]
            for run in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
        ]


@dataclass(frozen=True)
class Timeline:
    """Columns of `days` days each, which begin at `starts`."""

    days: int
    starts: list[date]
    totals: NDArray[np.int64]
    marks: list[Mark | None]
    series: dict[int, Series]

    @property
    def unit(self) -> str:
        return {1: "day", 7: "week"}.get(self.days, f"{self.days // 7} weeks")

    def rows(self) -> list[Series]:
        """The largest topics, in the order in which they peaked."""
        largest = sorted(self.series.values(), key=lambda series: -series.counts.sum())[:MOST_ROWS]
        return sorted(largest, key=lambda series: (series.peak, -series.shares[series.peak]))

    def darkest(self) -> float:
        """The share that gets the full colour. The very largest are left out, or they would bleach the rest."""
        shares = np.concatenate([series.shares for series in self.series.values()])
        return float(np.quantile(shares[shares > 0], 0.99))

    def ticks(self) -> list[tuple[float, date]]:
        """Some columns' first days, and how far along the axis they are, in percent."""
        step = math.ceil(len(self.starts) / MOST_TICKS)
        return [(100 * column / len(self.starts), self.starts[column]) for column in range(0, len(self.starts), step)]


def trends_of(headlines: pl.DataFrame, timezone: str, counter: Counter | None = None) -> Trends | None:
    """By day while the days fit, else by week. Movements are over a week, or a day if there are no two weeks."""
    published = pl.col("published")
    early, newest = published.quantile(STRAYS, "lower"), published.max()
    credible = published.filter(published >= early - (newest - early))
    first, last = headlines.select(credible.min().alias("first"), newest).row(0)
    if first is None:
        return None
    days = (last - first).days
    stretch = Stretch.asked(WEEK if days >= 13 else DAY, None, last, timezone)
    by_day = days < MOST_COLUMNS - 1
    return find_trends(headlines.lazy().filter(published >= first), "day" if by_day else "week", stretch, counter)


def timeline_of(trends: Trends | None) -> Timeline | None:
    """None unless there are two periods to compare. Many weeks are joined into fewer columns, from the newest back."""
    if trends is None or len(trends.periods) < 2 or not trends.topics:
        return None
    step = math.ceil(len(trends.periods) / MOST_COLUMNS)
    edges = sorted({0, *range(len(trends.periods), 0, -step)})

    def joined(counts: Sequence[int | None]) -> NDArray[np.int64]:
        return np.array([sum(filter(None, counts[start:end])) for start, end in pairwise(edges)], np.int64)

    totals = joined(trends.headlines)
    marks = [trends.marks[start] if all(trends.marks[start:end]) else None for start, end in pairwise(edges)]
    sound = np.array([mark is None for mark in marks])
    series = {}
    for topic in trends.topics:
        counts = joined(topic.counts)
        shares = counts / np.where(totals, totals, np.nan)
        peak = np.nanargmax(shares * sound if (counts * sound).any() else shares)
        series[topic.id] = Series(topic.id, topic.name, counts, shares, int(peak))
    days = step * (1 if trends.by == "day" else 7)
    return Timeline(days, [trends.periods[edge] for edge in edges[:-1]], totals, marks, series)
