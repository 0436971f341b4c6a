"""From texts to stories: joining those that are alike and close in time, and telling an event from routine.

Times are in days. A group is a story where it has far more texts than such texts had weeks before.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse, special

from nqtm.news.likeness import Floats, Rows, Vectors, vectors_for

Days = NDArray[np.float64]

# Groups join at this likeness, in a stream in which most texts have a close neighbour.
THRESHOLD = 0.2
# Where few have, as at one publisher, each text takes another angle: a lone text that is alike is often so by
# chance, and a story's parts lie further apart. So more is asked of a lone text there, and less of two groups.
NEIGHBOURS = (0.35, 0.5)
SIZES, VARIED = (1, 8), (0.26, 0.16)
# A stream's pace is the days in which it brings this many texts, within limits. Likeness fades over that time.
PACE_TEXTS, PACES = 2_000, (0.75, 7.0)
REACH = 1.5  # paces, after which a group is closed
MOST_OPEN = 20_000  # texts
STEP = 1_000  # texts
CANDIDATES = 3  # groups that a new text may join

# What is usual is learnt from a sample of the texts between these many days before.
USUAL_FROM, USUAL_TO = 35, 7
USUAL_SAMPLE, USUAL_LEAST = 3_000, 100
FACTOR = 3  # A story has this many times the usual number of such texts.
CHANCE = 1e-6  # A part of a routine group is a story if it is less likely than this.
SMALLEST = 3
TIGHT = 0.5  # Two texts that are this alike are a story already.

# A text's `group` is its working cluster, and `number` that group's id once it has been a story. `within` tells
# whether the text is in the story. `first` is the first id that it had, by which a story is found after a join.
MEMBERSHIP = pl.Schema(
    {
        "group": pl.Int64(),
        "number": pl.Int64(),
        "within": pl.Boolean(),
        "first": pl.Int64(),
        "centrality": pl.Float32(),
    }
)


@dataclass
class Counters:
    """The next unused numbers."""

    group: int = 0
    story: int = 1


def in_days(time: pl.Expr) -> pl.Expr:
    return time.dt.epoch("s") / 86_400


def place_texts(
    texts: pl.DataFrame, counters: Counters, languages: Sequence[str], ignored: Sequence[str] = ()
) -> pl.DataFrame:
    """Give a group to the texts that are marked `new`, which lie within a week. Return `texts`, brought up to date.

    `texts` has id, text, time, new and the columns of `MEMBERSHIP`, and reaches some weeks to either side.
    """
    day, group = pl.col("day"), pl.col("group")
    table = texts.with_row_index("row").with_columns(day=in_days(pl.col("time")))
    new = table.filter("new").sort("day", maintain_order=True)
    start, end = new["day"][0], new["day"][-1]
    pace = _pace(table.filter(day <= end)["day"])
    # A group stays whole, so all its texts have the distance of its nearest.
    distance = pl.max_horizontal(start - day, day - end, 0).min().over("group")
    opened = (
        table.filter(group.is_not_null())
        .with_columns(distance=distance)
        .filter(pl.col("distance") <= REACH * pace)
        .sort("distance", "group", descending=[False, True], maintain_order=True)
        .filter(pl.int_range(pl.len()).min().over("group") < MOST_OPEN)
        .drop("distance")
    )
    new = new.with_columns(group=pl.int_range(pl.len()) + counters.group)
    counters.group += len(new)
    work = pl.concat([opened, new])
    usual = table.filter(day.is_between(start - USUAL_FROM, end - USUAL_TO)).bottom_k(USUAL_SAMPLE, by="id").sort("day")
    vectors = vectors_for(pl.concat([work["text"], usual["text"]]), languages, ignored)

    groups, days = work["group"].to_numpy().copy(), work["day"].to_numpy()
    asked = _thresholds(vectors, len(work))
    for done in range(len(opened), len(work), STEP):
        upto = min(done + STEP, len(work))
        groups[:upto] = _step(vectors, groups[:upto], days[:upto], done, asked, pace)

    work = work.with_columns(group=groups, place=pl.int_range(pl.len()))
    touched = work.filter(pl.col("new").any().over("group")).sort("group", "day", "row")
    earlier = vectors.take(np.arange(len(usual)) + len(work)), usual["day"].to_numpy()
    touched = _describe(touched, vectors.take(touched["place"].to_numpy()), *earlier, np.sort(table["day"].to_numpy()))
    touched = _number(touched, counters)
    return texts.with_columns(texts[name].clone().scatter(touched["row"], touched[name]) for name in MEMBERSHIP)


def usual_shares(members: Vectors, groups: Rows, earlier: Vectors, counted: Rows) -> NDArray[np.float64]:
    """For each group, its share of the first `counted` of the `earlier` texts.

    An earlier text counts double if it is as close to the group as the closer half of its members are.
    """
    table = pl.DataFrame({"group": groups, "cut": _centrality(members, groups)})
    cuts = table.group_by("group").median().sort("group")["cut"].to_numpy() * np.bincount(groups) * 0.999
    close = members.sums(groups).products(earlier) >= cuts[:, None]
    shares: NDArray[np.float64] = 2 * close.sum(1, where=np.arange(close.shape[1]) < counted[:, None]) / counted.clip(1)
    return shares


def unlikely(count: float, expected: float) -> float:
    """The chance of at least `count` texts where so many are expected."""
    return float(special.gammainc(count, expected))


def _pace(days: pl.Series) -> float:
    """By the last seven days that have texts, so that a gap in the data does not slow it."""
    daily = days.floor().value_counts().sort("day")["count"].tail(7).to_numpy()
    return float(np.clip(PACE_TEXTS / max(daily.mean(), np.median(daily)), *PACES))


def _thresholds(vectors: Vectors, size: int) -> list[float]:
    """For groups of the two `SIZES`, by the likeness of the latest texts to their nearest neighbours."""
    latest = np.arange(max(size - 2 * STEP, 0), size)
    probes = np.flatnonzero(latest % max(len(latest) // 200, 1) == 0)
    likeness = vectors.take(latest[probes]).products(vectors.take(latest))
    likeness[np.arange(len(probes)), probes] = 0
    return [float(np.interp(np.median(likeness.max(1)), NEIGHBOURS, (varied, THRESHOLD))) for varied in VARIED]


def _step(vectors: Vectors, groups: Rows, days: Days, done: int, asked: Sequence[float], pace: float) -> Rows:
    """The groups after the texts from `done` on have come, each as a group of its own. The lower number lasts."""
    names, places = np.unique_inverse(groups)
    last = np.full(len(names), -np.inf)
    np.maximum.at(last, places, days)
    rows = np.flatnonzero(last[places] >= days[done] - REACH * pace)
    names, places = np.unique_inverse(groups[rows])
    sums, sizes = vectors.take(rows).sums(places), np.bincount(places).astype(np.float32)
    times = (np.bincount(places, days[rows] - days[done]) / sizes / pace).astype(np.float32)

    # Older groups have had their chance with each other, so only those that a new text comes near take part.
    older = len(names) - (len(groups) - done)
    fresh, near = np.arange(older, len(names)), np.arange(older)
    if older > CANDIDATES:
        known = sums.take(near)
        likeness = sums.take(fresh).products(known) / _scale(known.paired(known), sizes[near])
        likeness *= np.exp(-np.square(times[fresh, None] - times[near]))
        best = np.argpartition(-likeness, CANDIDATES, axis=1)[:, :CANDIDATES]
        near = np.unique(best[np.take_along_axis(likeness, best, 1) >= THRESHOLD / 2])
    part = np.concatenate([near, fresh])
    leaders = _join(sums.take(part).products(sums.take(part)), sizes[part], times[part], asked)
    names[part] = names[part][leaders]
    joined = groups.copy()
    joined[rows] = names[places]
    return joined


def _scale(squares: Floats, sizes: Floats) -> Floats:
    """Halfway between a sum's size and its length: two groups' likeness then lies between the mean over their pairs of
    texts, which keeps a broad story in pieces, and the cosine of their centres, which joins whole subjects."""
    scale: Floats = np.sqrt(sizes * np.sqrt(squares.clip(1e-9)))
    return scale


def _join(products: Floats, sizes: Floats, times: Floats, asked: Sequence[float]) -> Rows:
    """Join the pairs that are each other's nearest until none is alike enough. For each group, the first it is with."""
    leaders, alive = np.arange(len(sizes)), np.arange(len(sizes))
    while True:
        scale, own = _scale(products.diagonal(), sizes), np.arange(len(sizes))
        likeness = products / np.outer(scale, scale)
        likeness *= np.exp(-np.square(times[:, None] - times))
        needed = np.interp(sizes, SIZES, asked).astype(np.float32)
        likeness /= np.maximum(needed[:, None], needed)
        np.fill_diagonal(likeness, 0)
        nearest = likeness.argmax(1)
        best = likeness[own, nearest]
        # Ties count as nearest, or copies of one text would pair off one at a time.
        joins = (best >= 1) & (nearest < own) & (best >= best[nearest] - 1e-5)
        joins &= ~joins[nearest]
        if not joins.any():
            return leaders
        renamed = np.arange(len(leaders))
        renamed[alive[joins]] = alive[nearest[joins]]
        leaders = renamed[leaders]
        kept, places = np.unique_inverse(np.where(joins, nearest, own))
        members = sparse.csr_array((np.ones(len(own), np.float32), (places, own)))
        products, times, sizes = members @ (members @ products).T, members @ (times * sizes), members @ sizes
        times, alive = times / sizes, alive[kept]


def _centrality(members: Vectors, groups: Rows) -> Floats:
    others = members.paired(members.sums(groups).take(groups)) - members.paired(members)
    centrality: Floats = (others / np.maximum(np.bincount(groups) - 1, 1)[groups]).astype(np.float32)
    return centrality


def _describe(touched: pl.DataFrame, vectors: Vectors, earlier: Vectors, earlier_days: Days, stream: Days) -> pl.DataFrame:
    """Set `centrality` and `within` for whole groups, which come in the order of time."""
    groups, days = np.unique_inverse(touched["group"].to_numpy()).inverse_indices, touched["day"].to_numpy()
    centrality, sizes = _centrality(vectors, groups), np.bincount(groups)[groups]
    within = (sizes >= SMALLEST) | ((sizes == 2) & (centrality >= TIGHT))
    if len(earlier_days) >= USUAL_LEAST and within.any():
        rows = np.flatnonzero(within)
        groups = np.unique_inverse(groups[rows]).inverse_indices
        middles = np.bincount(groups, days[rows]) / np.bincount(groups)
        counted = np.searchsorted(earlier_days, middles - USUAL_TO, "right").clip(USUAL_LEAST)
        counted *= earlier_days[USUAL_LEAST - 1] < days[rows][np.unique_all(groups).indices]
        shares = usual_shares(vectors.take(rows), groups, earlier, counted)
        for own, share in zip(np.split(rows, np.flatnonzero(np.diff(groups)) + 1), shares, strict=True):
            within[own] = _burst(days[own], share, stream)
    return touched.with_columns(centrality=centrality, within=within)


def _burst(days: Days, share: float, stream: Days) -> NDArray[np.bool_]:
    """Which of a group's texts are a story: all, or those in a rush amid routine, or none."""
    before, through = (share * np.searchsorted(stream, days, side) for side in ("left", "right"))
    if len(days) >= FACTOR * (through[-1] - before[0]):
        return np.ones(len(days), bool)
    # The run of texts that is furthest above `FACTOR` times the usual.
    opening = np.searchsorted(days, days, "left") - FACTOR * before
    closing = np.searchsorted(days, days, "right") - FACTOR * through
    last = int((closing - np.minimum.accumulate(opening)).argmax())
    first = int(opening[: last + 1].argmin())
    rush = (days >= days[first]) & (days <= days[last])
    count, expected = int(rush.sum()), through[last] - before[first]
    return rush & (count >= max(FACTOR * expected, SMALLEST) and unlikely(count, expected) < CHANCE)


def _number(touched: pl.DataFrame, counters: Counters) -> pl.DataFrame:
    """Where stories have joined, the id of the largest lasts. A group gets its first id when it becomes a story."""
    number = pl.col("number")
    touched = touched.with_columns(number.drop_nulls().mode().min().over("group"))
    unnumbered = number.is_null() & pl.col("within").any().over("group")
    fresh = pl.when(unnumbered).then("group").rank("dense").cast(pl.Int64) + counters.story - 1
    counters.story += touched.filter(unnumbered)["group"].n_unique()
    touched = touched.with_columns(number.fill_null(fresh))
    return touched.with_columns(pl.col("first").fill_null(pl.when("within").then(number)))
