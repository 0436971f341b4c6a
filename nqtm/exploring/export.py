"""The stored rows with all that is known of each, as a table and as a file to take away."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from nqtm.base.stretches import Since, Stretch, Until, end_of
from nqtm.errors import InputError
from nqtm.exploring.assigned import Assigner, within
from nqtm.inference.predictor import Topic
from nqtm.news.stories import with_stories
from nqtm.news.trends import STEPS, Period
from nqtm.sources.cell_types import LIST, spelt
from nqtm.sources.rows import check_fits, free_names, write_sheets
from nqtm.store.columns import Columns, Where
from nqtm.store.headlines import Store
from nqtm.store.parts import OWN, own_names
from nqtm.workspace import Workspace
from nqtm.workspace.settings import Settings

NO_TOPIC = "(no topic)"
FIRST = ("id", "text", "published", "url")
ADDED = ("topic", "name", "confidence", "second_topic", "second_name", "theme", "story")


def stored_rows(
    workspace: Workspace,
    settings: Settings,
    assigner: Assigner | None,
    *,
    since: Since | None = None,
    until: Until | None = None,
    where: Where = None,
    with_story: bool = True,
) -> pl.DataFrame:
    """The store's rows in the order in which they came, with `topic`, `name`, `confidence` and `story`.

    The user's columns have `OWN` before their names, so none can be mistaken for one of these. `published` is in the
    workspace's time zone. With no `assigner` no row has a topic, and without `with_story` none has a story.
    """
    rows = _selected(workspace, settings, since, until, where)
    if assigner:
        table = assigner.assign(rows)
    else:
        nothing = {"topic": pl.Int64, "name": pl.String, "confidence": pl.Float32}
        table = rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in nothing.items()).collect()
    table = with_stories(workspace, settings, table) if with_story else table.with_columns(story=pl.lit(None, pl.Int64))
    return table.with_columns(pl.col("published").dt.convert_time_zone(settings.timezone))


def _selected(
    workspace: Workspace, settings: Settings, since: Since | None, until: Until | None, where: Where
) -> pl.LazyFrame:
    columns, published = Columns(workspace), pl.col("published")
    rows = columns.rows.filter(columns.condition(where))
    if not (since or until):
        return rows
    if (newest := Store(workspace).in_time().select(published.max()).collect().item()) is None:
        raise InputError("No stored text has a date, so `since` and `until` can pick none.")
    if not since:
        return rows.filter(published.dt.convert_time_zone(settings.timezone) < end_of(until, newest, settings.timezone))
    return rows.filter(Stretch.asked(since, until, newest, settings.timezone).holds(published))


def export_rows(
    workspace: Workspace,
    settings: Settings,
    assigner: Assigner | None,
    output: Path | None,
    by: Period,
    since: Since | None,
    until: Until | None,
    where: Where,
    with_story: bool,
) -> pl.DataFrame:
    """The table as a Parquet `output` has it."""
    if by not in STEPS:
        raise InputError(f"`by` is {by!r}, but must be day, week or month.")
    size = _selected(workspace, settings, since, until, where).select(pl.len()).collect().item()
    if not size:
        raise InputError("No stored text meets all the conditions, so there is nothing to export.")
    if output:
        check_fits(output, size)
    rows = stored_rows(workspace, settings, assigner, since=since, until=until, where=where, with_story=with_story)
    topics = assigner.edits.apply(assigner.predictor.topics) if assigner else []
    second = assigner.second_topics(rows["text"], rows["topic"]) if assigner else rows["topic"]
    rows = rows.with_columns(
        confidence=pl.col("confidence").cast(pl.Float64).round(3),
        second_topic=second,
        second_name=_by_topic(pl.lit(second), {topic.id: topic.name for topic in topics}),
        theme=_by_topic(pl.col("topic"), {topic.id: topic.theme for topic in topics}),
    )
    table = _as_named(rows)
    if output and output.suffix.lower() == ".parquet":
        write_sheets({"Texts": table}, output)
    elif output and output.suffix.lower() == ".xlsx":
        sheets = {"Texts": _for_people(table, settings.timezone), "Topics": topic_sheet(rows, topics)}
        write_sheets(sheets | {f"By {by}": period_sheet(rows, by)}, output, typed=True)
    elif output:
        write_sheets({"Texts": _for_people(table, None)}, output)
    return table


def _by_topic(topic: pl.Expr, values: dict[int, str | None]) -> pl.Expr:
    return topic.replace_strict(values, default=None, return_dtype=pl.String)


def _as_named(rows: pl.DataFrame) -> pl.DataFrame:
    """`FIRST` keep their names, since `correct` finds a row by them. Next the user's do, as in `predict`'s table."""
    own, label = own_names(rows), rows["label"]
    repeated = any(rows.select(spelt(pl.col(name), rows.schema[name]).eq_missing(label).all()).item() for name in own)
    labels = ["label"] * (label.count() > 0 and not repeated)
    order = [*FIRST, *own, "source", *labels, *ADDED]
    names = dict(zip(order, free_names((name.removeprefix(OWN) for name in order), ()), strict=True))
    return pl.DataFrame({names[name]: rows[name] for name in (*FIRST, "source", *labels, *own, *ADDED)})


def _for_people(table: pl.DataFrame, sheet_zone: str | None) -> pl.DataFrame:
    """A list is one cell. A sheet knows no zones, so its times are local."""
    columns = {}
    for name, column in table.to_dict().items():
        dtype = column.dtype
        if sheet_zone and isinstance(dtype, pl.Datetime) and dtype.time_zone:
            column = column.dt.convert_time_zone(sheet_zone).dt.replace_time_zone(None)
        elif dtype == LIST or (isinstance(dtype, pl.Datetime) and not sheet_zone):
            column = pl.select(spelt(pl.lit(column.alias("cell")), dtype)).to_series()
        columns[name] = column
    return pl.DataFrame(columns)


def topic_sheet(rows: pl.DataFrame, topics: Sequence[Topic]) -> pl.DataFrame:
    """The topics of these rows, the largest first, and last the rows without one. An ended topic has only a name."""
    about = [
        (topic.id, topic.clarity, ", ".join(topic.words), topic.examples[0]) for topic in within(list(topics), rows)
    ]
    schema = {"topic": pl.Int64, "clarity": pl.Float64, "words": pl.String, "example": pl.String}
    return (
        rows.group_by("topic")
        .agg(pl.first("name"), pl.first("theme"), texts=pl.len().cast(pl.Int64))
        .with_columns(pl.col("name").fill_null(NO_TOPIC), share=(pl.col("texts") / rows.height).round(4))
        .join(pl.DataFrame(about, schema, orient="row"), on="topic", how="left")
        .sort(pl.col("topic").is_null(), -pl.col("texts"), "topic")
    )


def period_sheet(rows: pl.DataFrame, by: Period) -> pl.DataFrame:
    """A row for each period that has texts, by its first day, and one for the undated. A column for each topic."""
    rows = rows.select("topic", "name", period=pl.col("published").dt.date().dt.truncate(STEPS[by]))
    counts = rows.group_by("period", "topic").agg(pl.first("name"), pl.len().cast(pl.Int64))
    sheet = counts.group_by("period").agg(pl.sum("len").alias("all texts")).sort("period", nulls_last=True)
    for (topic,), own in counts.sort("topic", nulls_last=True).group_by("topic", maintain_order=True):
        column = sheet.select("period").join(own, on="period", how="left", nulls_equal=True, maintain_order="left")
        sheet = sheet.hstack(
            [column["len"].fill_null(0).alias(NO_TOPIC if topic is None else f"{topic}: {own['name'][0]}")]
        )
    return sheet.rename({"period": by})
