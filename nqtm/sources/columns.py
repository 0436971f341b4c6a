"""Which columns hold the texts, the dates, the links and the labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean, median

import polars as pl

from nqtm.base.options import ReadOptions
from nqtm.errors import InputError
from nqtm.sources import column_names
from nqtm.sources.dates import is_date, is_numeric_date
from nqtm.sources.table import NO_COLUMN, NoHeadlinesError, Table, as_text, count_words, is_link, sample, share

_SENTENCE_WORDS = 3


@dataclass(frozen=True)
class Columns:
    """`date` names several columns where a table keeps the day and the time, or year, month and day, apart."""

    text: str
    date: tuple[str, ...] = ()
    url: str | None = None
    label: str | None = None


def find_columns(name: str, table: Table, options: ReadOptions) -> Columns:
    if table.feed is not None:
        return Columns("title", ("published",), "link")
    text = find_text(name, table, options.text_column)
    label = (
        given_column(name, table.cells.columns, options.label_column, "`label_column`")
        if options.label_column
        else None
    )
    samples = {column.name: sample(column) for column in table.cells if column.name != text}
    links = [column for column, cells in samples.items() if share(cells, is_link) > 0.5]
    url = next(iter(_best_named(links, column_names.URL) if table.has_header else links), None)
    return Columns(text, _find_date(name, table, samples, options), url, label)


def find_text(name: str, table: Table, given: str | None) -> str:
    if table.feed is not None:
        return "title"
    if given:
        return given_column(name, table.cells.columns, given, "`text_column`")
    columns = table.cells.columns
    samples = {column.name: sample(column) for column in table.cells}
    lengths = {
        column: median(map(count_words, cells))
        for column, cells in samples.items()
        if cells
        and share(cells[:40], is_date) < 0.5
        and share(cells, lambda cell: cell[0] + cell[-1] in ("[]", "{}")) < 0.5
    }
    varied = [column for column in lengths if len(set(samples[column])) > len(samples[column]) / 10]
    sentences = [column for column in varied if lengths[column] >= _SENTENCE_WORDS]
    # A column called "title" may hold Mr and Mrs, and one called "subject" Maths and Art.
    worded = [column for column, length in lengths.items() if length >= 1]
    plausible = [column for column in worded if not sentences or (column in varied and lengths[column] >= 2)]
    candidates = _best_named(plausible, column_names.TEXT) if table.has_header else []
    candidates = candidates or sentences or [column for column in varied if lengths[column] >= 2]
    if not candidates and not any(samples[column] for column in _best_named(columns, column_names.TEXT)):
        candidates = _best_named(columns, column_names.TEXT)[:1]
    if not candidates and len(columns) == 1 and (worded or not samples[columns[0]]):
        candidates = columns
    if not candidates:
        raise NoHeadlinesError(f"{name} has no column of texts among {_listed(columns)}: name one with `text_column`.")
    if table.has_header and any(samples[other] != samples[candidates[0]] for other in candidates):
        raise InputError(
            f"The columns {_listed(candidates)} of {name} could each be the text: choose with `text_column`."
        )
    return candidates[0]


def given_column(name: str, columns: Sequence[str], wanted: str, flag: str) -> str:
    """The column that the user means by a name, however it is spelled, or by a number from 1."""
    if wanted in columns:
        return wanted
    if alike := [column for column in columns if column_names.same(column, wanted)]:
        return alike[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(columns):
        return columns[int(wanted) - 1]
    raise InputError(f"{name} has no column {wanted!r}: give {flag} one of {_listed(columns)}.")


def date_cells(table: Table, columns: Sequence[str]) -> pl.Series:
    """The dates as one column."""
    if not columns:
        return pl.repeat(None, table.cells.height, dtype=pl.String, eager=True)
    if len(columns) == 1:
        return table.cells[columns[0]]
    parts = [as_text(table.cells[column]) for column in columns]
    if len(parts) == 3:
        return parts[0] + "-" + parts[1] + "-" + parts[2]
    day, time = parts  # A workbook gives a day a time, and a time a day.
    return day.str.strip_suffix(" 00:00:00") + (" " + time.str.replace(r"^1899-12-3\d ", "")).fill_null("")


def _find_date(name: str, table: Table, samples: dict[str, list[str]], options: ReadOptions) -> tuple[str, ...]:
    times = [column for column, cells in samples.items() if share(cells, _is_time) > 0.8]
    if options.date_column == NO_COLUMN and NO_COLUMN not in samples:
        return ()
    if options.date_column:
        column = given_column(name, table.cells.columns, options.date_column, "`date_column`")
    else:
        days = {column: cells for column, cells in samples.items() if cells and column not in times}
        candidates = _date_candidates(days, table.has_header)
        if not candidates:
            parts = [next((c for c in samples if column_names.same(c, part)), "") for part in ("year", "month", "day")]
            return tuple(parts) if all(parts) else ()
        if len(candidates) > 1 and table.has_header and not _are_one_date(candidates):
            raise InputError(
                f"The columns {_listed(candidates)} of {name} could each be the date: "
                f"choose with `date_column`, or give it {NO_COLUMN}."
            )
        column = max(candidates, key=lambda c: mean(map(len, samples[c]))) if table.has_header else candidates[0]
    times = [
        time
        for time in times
        if time != column and ("time" in column_names.words(time) or column_names.same(time, "uhrzeit"))
    ]
    has_time = any(
        re.search(r"\d:\d", cell.removesuffix(" 00:00:00")) or cell.isdecimal() for cell in samples.get(column, [])
    )
    return (column, times[0]) if len(times) == 1 and not has_time else (column,)


def _date_candidates(samples: dict[str, list[str]], has_header: bool) -> list[str]:
    dated = [column for column, cells in samples.items() if share(cells, is_date) >= 0.5]
    if not has_header:
        return dated or [column for column, cells in samples.items() if _are_recent_epochs(cells)]
    numeric = [
        column
        for column, cells in samples.items()
        if share(cells, is_numeric_date) >= 0.5 and not {"id", "count", "by"}.intersection(column_names.words(column))
    ]
    # Dates that cannot be read are still taken, so that they are reported.
    called_date = [
        column for column in samples if any(column_names.same(column, word) for word in ("date", "timestamp"))
    ]
    return _best_named(list(dict.fromkeys(dated + numeric)), column_names.DATE) or dated or called_date


def _are_recent_epochs(cells: Sequence[str]) -> bool:
    return share(cells, lambda cell: re.fullmatch(r"1\d{9}(\d{3})?", cell) is not None) > 0.9


def _are_one_date(columns: Sequence[str]) -> bool:
    """Whether names such as date and timestamp differ only in how they say "when"."""
    generic = {"date", "time", "datetime", "timestamp", "at", "on", "utc", "gmt", "local", "unix", "iso"}
    return len({frozenset(column_names.words(column)) - generic for column in columns}) == 1


def _is_time(cell: str) -> bool:
    return re.fullmatch(r"(?i)(1899-12-3\d )?\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([ap]m)?", cell) is not None


def _best_named(columns: Sequence[str], tiers: column_names.Tiers) -> list[str]:
    ranks = {column: rank for column in columns if (rank := column_names.rank(column, tiers)) is not None}
    best = [column for column, rank in ranks.items() if rank == min(ranks.values())]
    return [column for column in best if "main" in column_names.words(column)] or best


def _listed(columns: Sequence[str]) -> str:
    return ", ".join(repr(column[:40]) for column in columns[:20]) + ", …" * (len(columns) > 20)
