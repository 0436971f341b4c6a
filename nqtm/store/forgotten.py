"""What is kept of a forgotten headline, so that it stays out: its id, its date and hashes, but none of its words."""

import hashlib

import polars as pl

from nqtm.sources.headlines import without_tracking
from nqtm.sources.table import normalized
from nqtm.store.parts import FORGOTTEN


def hashes(texts: pl.Series) -> pl.Series:
    keys = normalized(texts.alias("text")).cast(pl.Binary)
    return pl.Series([key and hashlib.blake2b(key, digest_size=10).hexdigest() for key in keys], dtype=pl.String)


def with_hashes(headlines: pl.DataFrame) -> pl.DataFrame:
    urls = headlines.select(without_tracking(pl.col("url"))).to_series()
    return headlines.with_columns(text_hash=hashes(headlines["text"]), url_hash=hashes(urls))


def traces(headlines: pl.DataFrame, *, lasting: bool, anywhere: bool) -> pl.DataFrame:
    dated = pl.when(pl.col("published") != pl.col("ingested")).then("published")
    return with_hashes(headlines).with_columns(dated, lasting=lasting, anywhere=anywhere).select(FORGOTTEN.names())


def rejected_traces(rejected: pl.DataFrame) -> pl.DataFrame:
    """A rejected row has no id, and is known by all its words."""
    found = pl.DataFrame({"text_hash": hashes(rejected["row"])}).with_columns(lasting=True, anywhere=True)
    return pl.concat([FORGOTTEN.to_frame(), found], how="diagonal")


def hashes_in_rejected(rejected: pl.DataFrame) -> pl.DataFrame:
    """The `text_hash` of each rejected row and of each of its cells, by the row's `index`."""
    row = pl.col("row")
    cells = rejected.with_row_index().select("index", pl.concat_list(row, row.str.split(" | "))).explode("row")
    return cells.select("index", text_hash=hashes(cells["row"]))
