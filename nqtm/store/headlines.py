"""Reading the store. A reader takes no lock, and sees the store as it was when it asked."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

from nqtm.errors import InputError
from nqtm.sources.dates import MOMENT
from nqtm.store.manifest import Manifest, read_manifest
from nqtm.workspace import Workspace

HEADLINES = pl.Schema(
    {
        "id": pl.String(),
        "text": pl.String(),
        "published": MOMENT,
        "ingested": MOMENT,
        "source": pl.String(),
        "url": pl.String(),
        "label": pl.String(),
        "ingest": pl.Int64(),
        # True where a feed's date was of no use, and `published` is when the entry was first seen.
        "estimated": pl.Boolean(),
    }
)
REJECTED = pl.Schema(
    {
        "source": pl.String(),
        "part": pl.String(),
        "line": pl.Int64(),
        "reason": pl.String(),
        "row": pl.String(),
        "ingest": pl.Int64(),
    }
)
# A row that is not `lasting` was only undone, and comes back when its source is named again.
FORGOTTEN = pl.Schema({"id": pl.String(), "lasting": pl.Boolean()})


@dataclass(frozen=True)
class Store:
    workspace: Workspace

    def scan(self) -> pl.LazyFrame:
        """Every headline, in the order in which they came."""
        return self._snapshot(lambda manifest: [part.file for part in manifest.parts], HEADLINES)

    def rejected(self) -> pl.LazyFrame:
        """The rows that could not be used."""
        return self._snapshot(lambda manifest: [manifest.rejected], REJECTED)

    def newest(self) -> datetime | None:
        """The newest credible date."""
        return _newest(self.scan())

    def window(self, days: int, until: datetime | None = None) -> pl.LazyFrame:
        """The headlines of the last `days` up to the newest credible date, or all for 0. Undated ones are always in."""
        headlines = _until(self.scan(), until)
        newest = _newest(headlines) if days else None
        if newest is None:
            return headlines
        return headlines.filter((pl.col("published") > newest - timedelta(days=days)).fill_null(True))

    def _snapshot(self, files: Callable[[Manifest], Sequence[str | None]], schema: pl.Schema) -> pl.LazyFrame:
        folder = self.workspace.store
        while True:
            listed = files(read_manifest(folder))
            try:
                return scan_files(folder, listed, schema)
            except InputError:
                if files(read_manifest(folder)) == listed:  # Otherwise a writer came between, and removed a file.
                    raise


def scan_files(folder: Path, files: Sequence[str | None], schema: pl.Schema) -> pl.LazyFrame:
    """The files are opened now, so that the frame outlives their removal by a compaction."""
    with contextlib.ExitStack() as stack:
        try:
            opened = [stack.enter_context((folder / file).open("rb")) for file in files if file]
        except FileNotFoundError as error:
            raise InputError(f"{error.filename} is missing: restore the folder {folder} from a backup.") from None
        return pl.scan_parquet(opened, schema=schema) if opened else pl.LazyFrame(schema=schema)  # type: ignore[arg-type]


def _until(headlines: pl.LazyFrame, until: datetime | None) -> pl.LazyFrame:
    if until is None:
        return headlines
    until = until.astimezone(UTC) if until.tzinfo else until.replace(tzinfo=UTC)
    return headlines.filter((pl.col("published") <= until).fill_null(True))


def _newest(headlines: pl.LazyFrame) -> datetime | None:
    # A local time without a zone may lie some hours ahead of the moment that it was read.
    dated = headlines.filter(~pl.col("estimated"), pl.col("published").is_not_null())
    newest: datetime | None = dated.select(pl.min_horizontal("published", "ingested").max()).collect().item()
    return newest
