"""Reading a source row for row, for those who add columns to it."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from nqtm.errors import InputError
from nqtm.sources import limits
from nqtm.sources.cells import as_text
from nqtm.sources.columns import find_text
from nqtm.sources.download import Failure, Validators, download_all
from nqtm.sources.errors import NoHeadlinesError
from nqtm.sources.formats import STANDARD_INPUT, FeedList, read_documents
from nqtm.sources.headlines import read_texts
from nqtm.sources.locate import absolute, locate, read_file
from nqtm.sources.options import ReadOptions
from nqtm.sources.urls import is_web, redact


@dataclass(frozen=True)
class Rows:
    """All of a source's columns, and the text of each row: null where it has none that can be used."""

    table: pl.DataFrame
    texts: pl.Series
    text_column: str


def read_rows(source: str, options: ReadOptions) -> Rows:
    """Read a file, a folder, a glob, a URL, or standard input for "-"."""
    found: list[Rows] = []
    passed_over = NoHeadlinesError(f"{redact(source)} holds no headlines: give a file that does.")
    for name, data, charset in _contents(source):
        for table in read_documents(name, data, options, charset, limits.DOWNLOAD_BYTES if is_web(source) else None):
            if isinstance(table, FeedList):
                raise InputError(f"{name} is a list of feeds: give one of them, or ingest the list.")
            try:
                if isinstance(table, NoHeadlinesError):
                    raise table
                column = find_text(name, table, options.text_column)
                found.append(Rows(table.cells, read_texts(table, column)["text"], column))
            except NoHeadlinesError as error:
                passed_over = error
    if not found:
        raise passed_over
    cells = _stacked([rows.table for rows in found])
    return Rows(cells, pl.concat([rows.texts for rows in found]), found[0].text_column)


def _stacked(tables: list[pl.DataFrame]) -> pl.DataFrame:
    try:
        return pl.concat(tables, how="diagonal_relaxed")
    except pl.exceptions.PolarsError:  # Such as a column of lists in one file, and of strings in another.
        texts = [pl.DataFrame({column.name: as_text(column) for column in table}) for table in tables]
        return pl.concat(texts, how="diagonal")


def _contents(source: str) -> Iterator[tuple[str, bytes, str | None]]:
    if source == "-":
        yield STANDARD_INPUT, sys.stdin.buffer.read(), None
    elif is_web(source):
        (outcome,) = download_all({source: Validators()})
        if isinstance(outcome, Failure):
            raise InputError(f"Cannot fetch {redact(source)} ({outcome.reason}): check the address, or try later.")
        yield redact(source), outcome.body or b"", outcome.charset
    else:
        for path in locate(absolute(source)):
            yield str(path), read_file(path), None
