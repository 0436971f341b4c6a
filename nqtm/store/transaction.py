"""Changing the store, all or nothing: new files first, then the manifest that names them, then the sweeping up."""

import contextlib
import os
import uuid
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

import polars as pl

from nqtm.base.files import replacing
from nqtm.errors import InputError
from nqtm.sources.dates import MOMENT
from nqtm.sources.headlines import Batch
from nqtm.store.headlines import FORGOTTEN, HEADLINES, REJECTED, scan_files
from nqtm.store.manifest import NAME, Manifest, Part, read_manifest
from nqtm.store.results import SourceReport, Trouble
from nqtm.workspace import Workspace

# Parts below this size are merged, once there are this many of them in a row.
SMALL_ROWS = 250_000
SMALL_PARTS = 8


@contextlib.contextmanager
def changing(workspace: Workspace) -> Iterator["Transaction"]:
    """Be the store's only writer. Nothing that the block does is seen unless it ends well."""
    folder = workspace.store
    with workspace.lock("store"):
        if not (folder / NAME).exists():
            if any(folder.glob("*.parquet")):
                raise InputError(f"{folder / NAME} is missing: restore the folder {folder} from a backup.")
            _commit(folder, Manifest())
        transaction = Transaction(folder, read_manifest(folder))
        try:
            yield transaction
            _commit(folder, transaction.manifest)
        finally:
            _sweep(folder)


class Transaction:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest

    def headlines(self) -> pl.LazyFrame:
        return scan_files(self.folder, [part.file for part in self.manifest.parts], HEADLINES)

    def rejected(self) -> pl.DataFrame:
        return scan_files(self.folder, [self.manifest.rejected], REJECTED).collect()

    def forgotten(self) -> pl.DataFrame:
        return scan_files(self.folder, [self.manifest.forgotten], FORGOTTEN).collect()

    def set_rejected(self, rows: pl.DataFrame) -> None:
        self.manifest.rejected = self._write("rejected", rows.select(REJECTED.names())) if rows.height else None

    def set_forgotten(self, rows: pl.DataFrame) -> None:
        self.manifest.forgotten = self._write("forgotten", rows.select(FORGOTTEN.names())) if rows.height else None

    def append(self, headlines: pl.DataFrame) -> None:
        parts = self.manifest.parts
        parts += self._parts(headlines)
        start = len(parts)
        while start and parts[start - 1].rows < SMALL_ROWS:
            start -= 1
        if len(parts) - start >= SMALL_PARTS:
            parts[start:] = self._parts(scan_files(self.folder, [p.file for p in parts[start:]], HEADLINES).collect())

    def remove(self, condition: pl.Expr) -> pl.DataFrame:
        """Remove the headlines that meet a condition, and return the id and the source of each."""
        condition = condition.fill_null(False)
        parts, removed = [], [pl.DataFrame(schema=HEADLINES).select("id", "source")]
        for part in self.manifest.parts:
            rows = scan_files(self.folder, [part.file], HEADLINES)
            removed.append(rows.filter(condition).select("id", "source").collect())
            parts += self._parts(rows.filter(~condition).collect()) if removed[-1].height else [part]
        self.manifest.parts = parts
        return pl.concat(removed)

    def _parts(self, headlines: pl.DataFrame) -> list[Part]:
        """No part is so large that rewriting it takes much memory."""
        slices = headlines.select(HEADLINES.names()).iter_slices(4 * SMALL_ROWS)
        written = [(self._write("headlines", rows), rows.height) for rows in slices]
        return [Part(file=file, rows=rows, bytes=(self.folder / file).stat().st_size) for file, rows in written]

    def _write(self, kind: str, rows: pl.DataFrame) -> str:
        name = f"{kind}-{uuid.uuid4().hex[:12]}.parquet"
        with (self.folder / name).open("wb") as file:
            rows.write_parquet(file)
            file.flush()
            os.fsync(file.fileno())
        return name


def _commit(folder: Path, manifest: Manifest) -> None:
    with replacing(folder / NAME) as draft:
        draft.write_text(manifest.model_dump_json(), encoding="utf-8")


def _sweep(folder: Path) -> None:
    """Remove what the manifest no longer names, and what a killed writer left."""
    manifest = read_manifest(folder)
    kept = {manifest.rejected, manifest.forgotten, *(part.file for part in manifest.parts)}
    for pattern in ("headlines-*.parquet", "rejected-*.parquet", "forgotten-*.parquet", f".{NAME}.*"):
        for path in folder.glob(pattern):
            if path.name not in kept:
                with contextlib.suppress(PermissionError):  # Windows keeps what a reader has open, until next time.
                    path.unlink()


class Merger:
    """Adds what is new, for all the sources of one ingest."""

    def __init__(self, transaction: Transaction, number: int, now: datetime, restore: bool) -> None:
        self.transaction, self.number, self.now, self.restore = transaction, number, now, restore

    def withdraw(self, source: str) -> int:
        """Remove all that a source gave, to make way for a new reading of it."""
        self.transaction.set_rejected(self.transaction.rejected().filter(pl.col("source") != source))
        for origin in self.transaction.manifest.origins.values():
            origin.unchanged_is_enough &= not origin.shares_rows
        return self.transaction.remove(pl.col("source") == source).height

    def add(self, source: str, batches: Sequence[Batch], named: bool) -> SourceReport:
        rows = pl.concat([batch.headlines for batch in batches])
        rejected = pl.concat([batch.rejected for batch in batches])
        distinct = rows.unique("id", keep="first", maintain_order=True)
        allowed = self._without_forgotten(distinct, named)
        known = self.transaction.headlines().filter(pl.col("id").is_in(allowed["id"].implode()))
        stored = known.select("id", "label").collect(engine="streaming")
        # Otherwise labels would be lost on rows that first came without them.
        labelled = stored.filter(pl.col("label").is_null()).join(allowed.drop_nulls("label"), on="id", how="semi")
        if labelled.height:
            self.transaction.remove(pl.col("id").is_in(labelled["id"].implode()))
        new = allowed.join(stored.join(labelled, on="id", how="anti"), on="id", how="anti", maintain_order="left")
        self.transaction.append(
            new.with_columns(
                ingested=pl.lit(self.now, MOMENT),
                source=pl.lit(source),
                ingest=pl.lit(self.number, pl.Int64),
                estimated=pl.col("doubt").is_not_null() & pl.col("published").is_not_null(),
            )
        )
        self._keep_rejected(source, rejected)
        doubted = rows.drop_nulls("doubt")
        return SourceReport(
            source=source,
            status="read",
            read=rows.height + rejected.height,
            added=new.height,
            duplicates=rows.height - new.height,
            rejected=rejected.height,
            replaced=labelled.height,
            forgotten=distinct.height - allowed.height,
            bad_dates=doubted.height,
            readings=[batch.reading for batch in batches],
            rejections=_troubles(rejected, pl.col("reason"), pl.col("line")),
            date_troubles=_troubles(doubted, pl.col("doubt"), pl.col("given")),
        )

    def _without_forgotten(self, rows: pl.DataFrame, named: bool) -> pl.DataFrame:
        forgotten = self.transaction.forgotten()
        if forgotten.is_empty():
            return rows
        welcome = pl.lit(True) if self.restore else ~pl.col("lasting") & named
        remaining = forgotten.filter(~(welcome & pl.col("id").is_in(rows["id"].implode())))
        if remaining.height < forgotten.height:
            self.transaction.set_forgotten(remaining)
        return rows.join(remaining, on="id", how="anti", maintain_order="left")

    def _keep_rejected(self, source: str, rows: pl.DataFrame) -> None:
        if rows.height:
            rows = rows.with_columns(source=pl.lit(source), ingest=pl.lit(self.number, pl.Int64))
            rows = pl.concat([self.transaction.rejected(), rows.select(REJECTED.names())])
            self.transaction.set_rejected(rows.unique(pl.exclude("ingest"), keep="first", maintain_order=True))


def _troubles(rows: pl.DataFrame, reason: pl.Expr, example: pl.Expr) -> list[Trouble]:
    groups = rows.group_by(reason.alias("reason"), maintain_order=True).agg(
        rows=pl.len(), example=example.first().cast(pl.String).str.head(60)
    )
    return [Trouble(**group) for group in groups.iter_rows(named=True)]
