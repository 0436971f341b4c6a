"""Each topic's count and share over time, and which are new, rising or fading."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Literal

import polars as pl

from nqtm.base.markup import html_table
from nqtm.base.records import Record
from nqtm.news.digest import MARKUPS, write_digest
from nqtm.topics.assignments import scan_assignments
from nqtm.topics.lineage import Lineage
from nqtm.workspace import Workspace

# A topic moved if its share changed by this factor, and by this many standard errors.
FACTOR = 1.5
STANDARD_ERRORS = 3.0
# A topic with this many times its share of all earlier headlines is new, even if no retraining has just found it.
NEW_FACTOR = 10
EXAMPLES = 3


class Example(Record, frozen=True):
    text: str
    url: str | None


class Movement(Record, frozen=True):
    """The shares are of the sources that both stretches have, weighted alike in both. `count` is of all sources."""

    kind: Literal["new", "rising", "fading"]
    id: int
    name: str
    count: int
    share: float
    share_before: float
    examples: list[Example]


def find_movements(headlines: pl.DataFrame, span: timedelta, born: Mapping[int, datetime]) -> list[Movement]:
    """The movements in the `span` that ends at the newest of some dated `headlines`, the largest first.

    Topics are compared within each source (Mantel and Haenszel's method), so a feed that comes or goes moves none.
    The earlier stretch ends at its own newest headline, which steps over a gap in the data.
    """
    published = pl.col("published")
    cutoff: datetime = headlines.select(published.max() - span).item()
    stretches = (
        headlines.with_columns(stream=pl.col("source").replace(_streams(headlines)), recent=published > cutoff)
        .filter(published > published.filter(~pl.col("recent")).max() - span)
        .with_columns(before=~pl.col("recent"))
    )
    n1, n0, x1, x0 = map(pl.col, ("n1", "n0", "x1", "x0"))
    totals = stretches.group_by("stream").agg(n1=pl.sum("recent"), n0=pl.sum("before")).filter(n1 > 0, n0 > 0)
    counts = stretches.drop_nulls("topic").group_by("stream", "topic").agg(x1=pl.sum("recent"), x0=pl.sum("before"))
    totals = totals.with_columns(weight=1 / (1 / n1 + 1 / n0))
    weight, whole, pooled = pl.col("weight"), totals["weight"].sum(), (x1 + x0) / (n1 + n0)
    shares = (
        counts.join(totals, on="stream")
        .group_by("topic")
        .agg(
            share=(weight * x1 / n1).sum() / whole,
            before=(weight * x0 / n0).sum() / whole,
            error=(weight * pooled * (1 - pooled)).sum().sqrt() / whole,
        )
        .with_columns(change=(pl.col("share") - pl.col("before")).abs())
        .filter(pl.col("change") > STANDARD_ERRORS * pl.col("error"))
        .sort("change", "topic", descending=[True, False])
    )
    past = headlines.filter(published <= cutoff)["topic"]
    movements = []
    for topic, share, before in shares.select("topic", "share", "before").iter_rows():
        if max(share, before) < FACTOR * min(share, before):
            continue
        new = share >= NEW_FACTOR * max(before, (past == topic).sum() / len(past)) or born.get(topic, cutoff) > cutoff
        own = stretches.filter(topic=topic)
        movements.append(
            Movement(
                kind="fading" if share < before else "new" if new else "rising",
                id=topic,
                name=own["name"][0],
                count=int(own["recent"].sum()),
                share=share,
                share_before=before,
                examples=_examples(own.filter(recent=share > before)),
            )
        )
    return movements


def _streams(headlines: pl.DataFrame) -> dict[str, str]:
    """Files that follow each other in time, such as weekly exports, are one source. A feed is always its own."""
    published = pl.col("published")
    spans = (
        headlines.filter(~pl.col("source").str.contains("^https?://"))
        .group_by("source")
        .agg(first=published.quantile(0.1), middle=published.quantile(0.5), last=published.quantile(0.9))
        .sort("middle", "source")
    )
    ends: dict[str, datetime] = {}
    streams = {}
    for source, first, _, last in spans.iter_rows():
        ended = [stream for stream, end in ends.items() if end <= first]
        streams[source] = max(ended, key=ends.__getitem__, default=source)
        ends[streams[source]] = last
    return streams


def _examples(headlines: pl.DataFrame) -> list[Example]:
    """The surest headline of each of the busiest days, and then the next surest: not one story three times over."""
    day = pl.col("published").dt.date()
    ranked = (
        headlines.with_columns(busy=pl.len().over(day))
        .sort("confidence", "id", descending=True)
        .unique("text", keep="first", maintain_order=True)
        .sort(pl.int_range(pl.len()).over(day), -pl.col("busy").cast(pl.Int64), maintain_order=True)
    )
    return [Example(text=text, url=url) for text, url in ranked.select("text", "url").head(EXAMPLES).iter_rows()]


Period = Literal["day", "week"]


class TopicTrend(Record, frozen=True):
    """A value for each period. A period with no headlines at all is a gap, and has None."""

    id: int
    name: str
    counts: list[int | None]
    shares: list[float | None]


class Trends(Record, frozen=True):
    by: Period
    periods: list[date]  # Each one's first day; a week starts on Monday.
    headlines: list[int]
    topics: list[TopicTrend]
    days: float  # The movements are those of this many days up to `until`, the newest headline.
    until: datetime
    new: list[Movement]
    rising: list[Movement]
    fading: list[Movement]

    def table(self) -> pl.DataFrame:
        """A row for each topic and period: period, topic, name, count and share. A gap in the data has nulls."""
        rows = [
            (period, topic.id, topic.name, count, share)
            for topic in self.topics
            for period, count, share in zip(self.periods, topic.counts, topic.shares, strict=True)
        ]
        schema = {"period": pl.Date, "topic": pl.Int64, "name": pl.String, "count": pl.Int64, "share": pl.Float64}
        return pl.DataFrame(rows, schema, orient="row")

    def digest(self, markup: Literal["markdown", "plain", "slack"] = "markdown") -> str:
        """What is new, rising and fading, as a message for people."""
        return write_digest(self, MARKUPS[markup])

    def _repr_html_(self) -> str:
        moved = {movement.id: movement.kind for movement in (*self.new, *self.rising, *self.fading)}
        rows = (
            [
                topic.id,
                topic.name,
                moved.get(topic.id),
                *(f"{s:.1%}" if s is not None else "" for s in topic.shares[-8:]),
            ]
            for topic in sorted(self.topics, key=lambda topic: -(topic.counts[-1] or 0))
        )
        return html_table(f"Share by {self.by}", ["Id", "Name", "Lately", *map(str, self.periods[-8:])], rows)


def champion_trends(workspace: Workspace, model: Path, by: Period, span: timedelta, timezone: str) -> Trends | None:
    """The trends among a workspace's headlines. `model` is the champion's folder."""
    return find_trends(scan_assignments(workspace), by, span, Lineage.load(model).born, timezone)


def find_trends(
    assigned: pl.LazyFrame, by: Period, span: timedelta, born: Mapping[int, datetime], timezone: str
) -> Trends | None:
    """The trends among the dated headlines of `scan_assignments`, or None if there are none."""
    published = pl.col("published").dt.convert_time_zone(timezone)
    headlines = assigned.drop_nulls("published").with_columns(published).collect()
    if headlines.is_empty():
        return None
    step = {"day": "1d", "week": "1w"}[by]
    table = headlines.select("topic", "name", period=pl.col("published").dt.date().dt.truncate(step))
    totals = dict(table["period"].value_counts().iter_rows())
    periods = pl.date_range(min(totals), max(totals), step, eager=True).to_list()
    topics = []
    for (topic, name), own in table.drop_nulls("topic").sort("topic").group_by("topic", "name", maintain_order=True):
        found = dict(own["period"].value_counts().iter_rows())
        counts = [found.get(period, 0) if period in totals else None for period in periods]
        shares = [found.get(period, 0) / totals[period] if period in totals else None for period in periods]
        topics.append(TopicTrend(id=topic, name=name, counts=counts, shares=shares))
    movements = find_movements(headlines, span, born)
    return Trends(
        by=by,
        periods=periods,
        headlines=[totals.get(period, 0) for period in periods],
        topics=topics,
        days=span / timedelta(days=1),
        until=headlines.select(pl.max("published")).item(),
        new=[movement for movement in movements if movement.kind == "new"],
        rising=[movement for movement in movements if movement.kind == "rising"],
        fading=[movement for movement in movements if movement.kind == "fading"],
    )
