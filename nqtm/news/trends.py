"""Each topic's count and share over time, and what is to be said of one stretch: its stories and what moved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from typing import Literal, get_args
from zoneinfo import ZoneInfo

import polars as pl

from nqtm.base.markup import html_table
from nqtm.base.records import Record
from nqtm.base.stretches import DAY, TICK, WEEK, Since, Stretch, Until, end_of, month_of
from nqtm.errors import InputError
from nqtm.inference.edits import Edits, label
from nqtm.inference.predictor import Predictor
from nqtm.news.coverage import Cover, Mark, choose_base, cover_of, marks_of, source_notes, streams_of
from nqtm.news.digest import MARKUPS, write_digest
from nqtm.news.movements import Movement, RisingWord, find_movements
from nqtm.news.stories import TopStory

Period = Literal["day", "week", "month"]

EARLIER = 20_000  # texts, which show whether a subject was there before
_STEPS = {"day": "1d", "week": "1w", "month": "1mo"}


class TopicTrend(Record, frozen=True):
    """A value for each period, as the champion of that time counted it. A period with no texts at all has None.

    A topic is `retired` if the champion no longer has it. Its texts are then in others, and it has not faded.
    """

    id: int
    name: str
    counts: list[int | None]
    shares: list[float | None]
    retired: bool = False


class Extent(Record, frozen=True):
    """A stretch's first and last day, and its number of texts."""

    first: date
    last: date
    texts: int

    @classmethod
    def of(cls, cover: Cover) -> "Extent":
        return cls(first=cover.first_day, last=cover.stretch.last_day, texts=cover.texts)


class Trends(Record, frozen=True):
    by: Period
    periods: list[date]  # Each one's first day; a week starts on Monday.
    headlines: list[int]
    marks: list[Mark | None]  # Why a period's shares are not to be compared, if so.
    topics: list[TopicTrend]
    days: float  # The rest is of this many days up to `until`.
    until: datetime
    stretch: Extent
    base: Extent | None  # What the stretch is compared with, if anything is fit.
    new: list[Movement]
    rising: list[Movement]
    fading: list[Movement]
    words: list[RisingWord]
    stories: list[TopStory] = []
    notes: list[str] = []  # What may mislead.
    noun: Literal["headline", "text"] = "text"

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
        """The stretch's stories, what grew and shrank, and what may mislead, as a message for people."""
        if markup not in MARKUPS:
            raise InputError(f"`markup` is {markup!r}, but must be markdown, plain or slack.")
        return write_digest(self, MARKUPS[markup])

    def _repr_html_(self) -> str:
        moved = {topic.id: "retired" for topic in self.topics if topic.retired}
        moved |= {movement.id: movement.kind for movement in (*self.new, *self.rising, *self.fading)}
        rows = (
            [
                topic.id,
                topic.name,
                moved.get(topic.id),
                *(f"{s:.1%}" if s is not None else "" for s in topic.shares[-8:]),
            ]
            for topic in sorted(self.topics, key=lambda topic: -(topic.counts[-1] or 0))
        )
        periods = [f"{day}{f' ({mark})' if mark else ''}" for day, mark in zip(self.periods, self.marks, strict=True)]
        return html_table(f"Share by {self.by}", ["Id", "Name", "Lately", *periods[-8:]], rows)


def stretch_for(by: Period, since: Since | None, until: Until | None, newest: datetime, timezone: str) -> Stretch:
    """Without `since`, the last seven days, or by month the last calendar month as far as it has come."""
    if by not in get_args(Period):
        raise InputError(f"`by` is {by!r}, but must be day, week or month.")
    if since is None:
        since = month_of(end_of(until, newest, timezone) - TICK) if by == "month" else WEEK
    return Stretch.asked(since, until, newest, timezone)


@dataclass(frozen=True)
class Counter:
    """The one version that counts both stretches, and the ids of its topics as users see them."""

    version: int
    topics: Sequence[int]
    edits: Edits
    load: Callable[[], Predictor]

    def recount(self, texts: pl.DataFrame) -> pl.DataFrame:
        """Give its topics to the texts that another version counted. It is loaded only if there are any."""
        rows = texts["version"].ne_missing(self.version).arg_true()
        if rows.is_empty():
            return texts
        found = label(self.load(), self.edits, texts["text"].gather(rows))
        return texts.with_columns(
            texts[name].scatter(rows, found[name].cast(texts[name].dtype)) for name in ("topic", "name", "confidence")
        )


def find_trends(
    assigned: pl.LazyFrame,
    by: Period,
    stretch: Stretch,
    counter: Counter | None = None,
    noun: Literal["headline", "text"] = "text",
) -> Trends:
    """The trends up to the end of `stretch`, among texts of which some have dates.

    Without a `counter`, one model has given all their topics.
    """
    published = pl.col("published")
    zone = ZoneInfo(str(stretch.end.tzinfo))
    dated = assigned.drop_nulls("published").with_columns(published.dt.convert_time_zone(zone.key))
    table = dated.select("published", "source", "topic", "name").sort("published").collect()
    times = table["published"]
    by_month = by == "month" and stretch.start == month_of(stretch.end - TICK)
    own, base, notes = choose_base(times, stretch, by_month=by_month)
    movements, words = list[Movement](), list[RisingWord]()
    if base:
        recent = published.is_between(stretch.start, stretch.end, "left")
        both = dated.filter(recent | published.is_between(base.stretch.start, base.stretch.end, "left"))
        texts = both.with_columns(recent=recent, stream=pl.col("source").replace(streams_of(table)))
        compared = texts.sort("published", "id").collect()
        earlier = dated.filter(published < stretch.start).bottom_k(EARLIER, by="id").collect()
        if counter:
            compared, earlier = counter.recount(compared), counter.recount(earlier)
        notes += source_notes(compared)
        if compared.select((pl.n_unique("recent").over("stream") > 1).any()).item():
            movements, words = find_movements(compared, earlier)
        else:
            base = None
            notes.append("No source has {texts} both now and before, so nothing is compared.")

    table = table.filter(published < stretch.end).with_columns(period=published.dt.date().dt.truncate(_STEPS[by]))
    periods, covers = _periods(table, by, zone)
    return Trends(
        by=by,
        periods=periods,
        headlines=[cover.texts for cover in covers],
        marks=marks_of(covers) if covers else [],
        topics=_topic_trends(table, periods, covers, counter.topics if counter else None),
        days=round(stretch.length / DAY, 4),
        until=stretch.end - (TICK if stretch.end.microsecond else timedelta(seconds=1)),
        stretch=Extent.of(own),
        base=base and Extent.of(base),
        new=[movement for movement in movements if movement.kind == "new"],
        rising=[movement for movement in movements if movement.kind == "rising"],
        fading=[movement for movement in movements if movement.kind == "fading"],
        words=words,
        notes=[note.format(texts=f"{noun}s") for note in notes],
        noun=noun,
    )


def _periods(table: pl.DataFrame, by: Period, zone: ZoneInfo) -> tuple[list[date], list[Cover]]:
    if table.is_empty():
        return [], []
    edges = pl.date_range(table["period"][0], table["period"].dt.offset_by(_STEPS[by])[-1], _STEPS[by], eager=True)
    moments = [datetime.combine(day, time(), zone) for day in edges]
    return edges.to_list()[:-1], [cover_of(table["published"], Stretch(*ends)) for ends in pairwise(moments)]


def _topic_trends(
    table: pl.DataFrame, periods: list[date], covers: list[Cover], current: Sequence[int] | None
) -> list[TopicTrend]:
    topics = []
    for (topic, name), own in table.drop_nulls("topic").sort("topic").group_by("topic", "name", maintain_order=True):
        found = dict(own["period"].value_counts().iter_rows())
        counts = [found.get(period, 0) if cover.texts else None for period, cover in zip(periods, covers, strict=True)]
        shares = [None if count is None else count / cover.texts for count, cover in zip(counts, covers, strict=True)]
        retired = current is not None and topic not in current
        topics.append(TopicTrend(id=topic, name=name, counts=counts, shares=shares, retired=retired))
    return topics
