"""What the readers of corpora share."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Piece:
    """A few megabytes of documents. What follows them is `pieces` pieces after byte `offset` of their file."""

    documents: pl.Series
    offset: int
    pieces: int
