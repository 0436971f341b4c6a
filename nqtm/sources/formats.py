"""Telling a document's format by its content, and reading it. Parquet and workbooks are read here."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from nqtm.base.options import ReadOptions
from nqtm.errors import InputError
from nqtm.sources import column_names, feeds, limits
from nqtm.sources.columns import find_text
from nqtm.sources.delimited import read_delimited
from nqtm.sources.files import decode, unpack
from nqtm.sources.header import find_table
from nqtm.sources.json_records import parse_json, read_records
from nqtm.sources.table import NoHeadlinesError, Table

STANDARD_INPUT = "standard input"


@dataclass(frozen=True)
class FeedList:
    """The addresses in an OPML file."""

    addresses: list[str]


def read_documents(
    name: str, data: bytes, options: ReadOptions, limit: int | None = None
) -> Iterator[Table | FeedList | NoHeadlinesError]:
    """All that a file holds. A member of an archive that is of another kind gives its error, and stops nothing."""
    for document in unpack(name, data, limit or limits.UNPACKED_BYTES):
        try:
            for found in _read(f"{name}/{document.member}".rstrip("/"), document.data, options):
                if isinstance(found, Table):
                    found = replace(found, part=f"{document.member}/{found.part}".strip("/"))
                yield found
        except NoHeadlinesError as error:
            yield error


def _read(name: str, data: bytes, options: ReadOptions) -> list[Table] | list[FeedList]:
    if data.startswith(b"PAR1") and b"\0" in data:
        return [_read_parquet(name, data)]
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        return read_workbook(name, data, options)
    # A file that names its own encoding may lie in a folder of others that need the option.
    text, encoding = decode(name, data, None if feeds.declares_encoding(data) else options.encoding)
    if (not text or text.isspace()) and name != STANDARD_INPUT:
        raise NoHeadlinesError(f"{name} is empty: give a file that holds headlines.")
    if text.startswith("```"):  # Copied from a chat or a README.
        text = re.sub(r"\A```\w*[ \t]*(?=[\r\n])|```\s*\Z", "", text)
    root = feeds.root_element(text)
    if root == "opml":
        return [FeedList(feeds.read_opml(text))]
    if root is not None:
        table = feeds.read_xml_feed(name, text)
    elif (values := parse_json(name, text)) is None:
        table = read_delimited(name, text, options, needs_header=name == STANDARD_INPUT)
    elif feeds.is_json_feed(values[0][1]):
        table = feeds.read_json_feed(values[0][1])
    else:
        table = read_records(name, values, options)
    return [replace(table, encoding=encoding)]


def _read_parquet(name: str, data: bytes) -> Table:
    try:
        cells = pl.read_parquet(io.BytesIO(data))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise InputError(f"{name} is a damaged Parquet file: write or fetch it again.") from None
    while structs := [column.name for column in cells if column.dtype == pl.Struct]:
        cells = cells.unnest(structs, separator=".")
    return Table.numbered(cells, "Parquet")


def read_workbook(name: str, data: bytes, options: ReadOptions) -> list[Table]:
    """The sheet that holds the headlines, and those with the same header, as when each month has its own."""
    import fastexcel

    try:
        book = fastexcel.read_excel(data)
        titles = [
            title for title in book.sheet_names if options.sheet is None or column_names.same(title, options.sheet)
        ]
        if not titles:
            raise InputError(
                f"{name} has no sheet {options.sheet!r}: give `sheet` one of {', '.join(book.sheet_names)}."
            )
        sheets = [book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string") for title in titles]
        grids = {sheet.name: sheet.to_polars() for sheet in sheets if sheet.visible == "visible" or options.sheet}
    except fastexcel.FastExcelError:
        raise NoHeadlinesError(f"{name} is damaged, locked or no workbook: save it as xlsx or CSV.") from None
    tables = [
        replace(find_table(Table.numbered(grid, "workbook"), options, ragged=False), part=title)
        for title, grid in grids.items()
        if grid.select(pl.any_horizontal(pl.lit(False), pl.all().is_not_null().any())).item()
    ]
    if not tables:
        raise NoHeadlinesError(f"{name} is empty: give a file that holds headlines.")
    merits = [_merit(table, options) for table in tables]
    best = max(zip(merits, tables, strict=True), key=lambda pair: (pair[0], pair[1].cells.height))[1]
    rivals = [table for table, merit in zip(tables, merits, strict=True) if merit == max(merits)]
    taken = [table for table in rivals if table is best or (best.has_header and _header(table) == _header(best))]
    rivals = [
        table for table in rivals if table.cells.height * 5 > best.cells.height and _header(table) != _header(best)
    ]
    if rivals:
        candidates = ", ".join(repr(table.part) for table in [best, *rivals])
        raise InputError(f"The sheets {candidates} of {name} could each hold the texts: choose with `sheet`.")
    others = [repr(table.part) for table in tables if all(table is not other for other in taken)]
    if others:
        taken[0] = replace(taken[0], notes=(*taken[0].notes, f"left out the sheets {', '.join(others)}"))
    return taken


def _header(table: Table) -> set[str]:
    return {"".join(column_names.words(column)) for column in table.cells.columns}


def _merit(table: Table, options: ReadOptions) -> int:
    """Highest for the best name of a text column, and lowest for a sheet without texts."""
    try:
        column = find_text("", table, options.text_column)
    except InputError as error:
        return -100 if isinstance(error, NoHeadlinesError) or options.text_column else -50
    rank = column_names.rank(column, column_names.TEXT)
    return -90 if table.cells.is_empty() else -50 if rank is None else -rank[0]
