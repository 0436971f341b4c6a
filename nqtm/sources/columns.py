"""Which columns hold the texts, the dates, the links and the labels, by their names and by their content."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean, median

import polars as pl

from nqtm.base.options import ReadOptions
from nqtm.errors import InputError
from nqtm.sources import column_names
from nqtm.sources.column_names import DATE, NO_DATE, TEXT, URL, has_word, rank, same
from nqtm.sources.dates import is_ahead, is_date, is_numeric_date, is_written_date
from nqtm.sources.table import (
    MISSING,
    NoHeadlinesError,
    Table,
    UndecidedError,
    as_text,
    count_words,
    is_link,
    sample,
    share,
)

NO_COLUMN = "none"
SENTENCE_WORDS = 3
_EPOCH = re.compile(r"1\d{9}(\d{3})?")
Samples = dict[str, list[str]]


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
    label = options.label_column and given_column(name, table.cells.columns, options.label_column, "`label_column`")
    samples = {column: cells for column, cells in _samples(table).items() if column != text}
    links = [column for column, cells in samples.items() if share(cells, is_link) > 0.5]
    url = next(iter(_best_named(links, URL) if table.has_header else links), None)
    return Columns(text, _find_date(name, table, samples, options), url, label or None)


def find_text(name: str, table: Table, given: str | None) -> str:
    if table.feed is not None:
        return "title"
    if given:
        return given_column(name, table.cells.columns, given, "`text_column`")
    columns, samples = table.cells.columns, _samples(table)
    lengths = {
        column: median(map(count_words, cells))
        for column, cells in samples.items()
        if cells
        and share(cells[:40], is_date) < 0.5
        and share(cells, lambda cell: cell[0] + cell[-1] in ("[]", "{}")) < 0.5
    }
    variety = {column: len(set(samples[column])) / len(samples[column]) for column in lengths}
    phrases = [column for column in lengths if variety[column] > 0.1 and lengths[column] >= 2]
    sentences = [column for column in phrases if lengths[column] >= SENTENCE_WORDS]
    prose = [column for column in sentences if variety[column] > 0.5 and lengths[column] > SENTENCE_WORDS]
    # A column called "title" may hold Mr and Mrs, one called "subject" a few categories, and "question" just the one.
    plausible = phrases if sentences else [column for column in lengths if lengths[column] >= 1]
    if prose:
        plausible = [c for c in plausible if variety[c] > 0.5 or (c in sentences and len(set(samples[c])) > 1)]
    if not all(_are_codes(samples[column]) for column in prose):
        plausible = [column for column in plausible if not _are_codes(samples[column])]
    named = [column for column in plausible if table.has_header and rank(column, TEXT)]
    named = [column for column in named if not _fuller(table, column, named)]
    if any(same(column, "summary") for column in named):  # An issue tracker's word for the title.
        named = [column for column in named if not has_word(column, "comment description")]
    candidates = _best_named(named, TEXT)
    if candidates:
        # A "video title" that stands again beside each comment is only what the texts are about.
        varied = [] if column_names.is_known(candidates[0]) else _fuller(table, candidates[0], named, distinct=True)
        candidates += [c for c in prose if c in varied or _fuller(table, candidates[0], [c])]
    candidates = candidates or [column for column in sentences if column in plausible] or phrases
    if not candidates and not any(samples[column] for column in _best_named(columns, TEXT)):
        candidates = _best_named(columns, TEXT)[:1]
    if not candidates and len(columns) == 1 and (plausible or not samples[columns[0]]):
        candidates = columns
    if not candidates:
        raise NoHeadlinesError(f"{name} has no column of texts among {_listed(columns)}: name one with `text_column`.")
    if table.has_header and any(samples[other] != samples[candidates[0]] for other in candidates):
        raise _undecided(name, "text", candidates, samples)
    return candidates[0]


def given_column(name: str, columns: Sequence[str], wanted: str, flag: str) -> str:
    """The column that the user means by a name, however it is spelled, or by a number from 1."""
    if wanted in columns:
        return wanted
    if alike := [column for column in columns if same(column, wanted)]:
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


def _find_date(name: str, table: Table, samples: Samples, options: ReadOptions) -> tuple[str, ...]:
    times = [column for column, cells in samples.items() if share(cells, _is_time) > 0.8]
    if options.date_column == NO_COLUMN and NO_COLUMN not in samples:
        return ()
    if options.date_column:
        column = given_column(name, table.cells.columns, options.date_column, "`date_column`")
    else:
        days = {column: cells for column, cells in samples.items() if cells and column not in times}
        candidates = _date_candidates(table, days)
        if not candidates:
            parts = [next((c for c in samples if same(c, part)), "") for part in ("year", "month", "day")]
            return tuple(parts) if all(parts) else ()
        if len(candidates) > 1 and table.has_header and not _are_one_date(candidates):
            raise _undecided(name, "date", candidates, samples)
        column = max(candidates, key=lambda c: mean(map(len, samples[c]))) if table.has_header else candidates[0]
    times = [time for time in times if time != column and has_word(time, "time uhrzeit")]
    has_time = any(
        re.search(r"\d:\d", cell.removesuffix(" 00:00:00")) or cell.isdecimal() for cell in samples.get(column, [])
    )
    return (column, times[0]) if len(times) == 1 and not has_time else (column,)


def _date_candidates(table: Table, samples: Samples) -> list[str]:
    samples = {c: cells for c, cells in samples.items() if not has_word(c, NO_DATE) and not _are_versions(c, cells)}
    found = [column for column, cells in samples.items() if share(cells, is_date) >= 0.5]
    found = found or [column for column, cells in samples.items() if share(cells[:5], is_written_date) > 0.5]
    if not table.has_header:
        return found or [column for column, cells in samples.items() if share(cells, _EPOCH.fullmatch) > 0.9]
    named = [c for c in samples if c not in found and rank(c, DATE) and not has_word(c, "id count by")]
    found += [column for column in named if share(samples[column], is_numeric_date) >= 0.5]
    found = [column for column in found if share(samples[column][:40], is_ahead) <= 0.5] or found
    early = [column for column in found if (rank(column, DATE) or (0,))[0] < len(DATE) - 1]
    found = [column for column in found if not _fuller(table, column, early)]
    best = _best_named(found, DATE)
    if best and best[0] not in early:  # Beside "updated", a name that says nothing may well hold the first date.
        best = [column for column in found if column in early] + best
    # Dates that cannot be read are still taken, so that they are reported.
    return best or found or [column for column in samples if same(column, "date") or same(column, "timestamp")]


def _are_codes(cells: Sequence[str]) -> bool:
    """As "Support request 1041" and "Support request 1042" are, which differ only in a number."""
    return len(set(cells)) > 2 and len({re.sub(r"\d+", "", cell) for cell in cells}) == 1


def _are_versions(column: str, cells: Sequence[str]) -> bool:
    """In 4.2.10 and 4.2.11 the last number is the one that moves, and in dates it is the first."""
    parts = [cell.split(".") for cell in cells if re.fullmatch(r"([1-9]?\d\.){2}[1-9]?\d", cell)]
    if len(parts) < 0.8 * len(cells) or column_names.is_known(column):
        return False
    return same(column, "release") or len({part[0] for part in parts}) <= len({part[2] for part in parts})


def _are_one_date(columns: Sequence[str]) -> bool:
    """Whether names such as date and timestamp differ only in how they say "when"."""
    generic = {"date", "time", "datetime", "timestamp", "at", "on", "utc", "gmt", "local", "unix", "iso"}
    generic |= {"and", "millis", "since", "epoch"}
    return len({frozenset(column_names.words(column)) - generic for column in columns}) == 1


def _samples(table: Table) -> Samples:
    cells = table.cells.filter(table.faults.is_null()) if table.faults.count() else table.cells
    return {column.name: sample(column) for column in cells}


def _fuller(table: Table, column: str, rivals: Sequence[str], distinct: bool = False) -> list[str]:
    """The rivals beside which a column is mostly empty, or with `distinct` mostly repeats itself."""
    rows = table.cells.gather_every(table.cells.height // 1000 + 1)
    cells = {c: as_text(rows[c]).unique() if distinct else as_text(rows[c]) for c in (column, *rivals)}
    filled = {c: (~cells[c].str.contains(MISSING)).sum() for c in cells}
    return [rival for rival in rivals if filled[rival] >= max(2 * filled[column], filled[column] + 2)]


def _undecided(name: str, role: str, columns: Sequence[str], samples: Samples) -> UndecidedError:
    values = {column: "".join(samples[column][:1])[:80] for column in columns}
    return UndecidedError(
        f"The columns {_listed(columns)} of {name} could each be the {role}, as in {_listed([*values.values()])}: "
        f"choose with `{role}_column`{f', or give it {NO_COLUMN}' * (role == 'date')}.",
        f"{role}_column",
        values,
    )


def _is_time(cell: str) -> bool:
    return re.fullmatch(r"(?i)(1899-12-3\d )?\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([ap]m)?", cell) is not None


def _best_named(columns: Sequence[str], tiers: column_names.Tiers) -> list[str]:
    ranks = {column: place for column in columns if (place := rank(column, tiers))}
    best = [column for column, place in ranks.items() if place == min(ranks.values())]
    return [column for column in best if has_word(column, "main")] or best


def _listed(columns: Sequence[str]) -> str:
    return ", ".join(repr(column[:40]) for column in columns[:20]) + ", …" * (len(columns) > 20)
