"""Changing the store, all or nothing: new files first, then the manifest that names them, then the sweeping up."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from nqtm.errors import InputError
from nqtm.files import replacing
from nqtm.store.headlines import FORGOTTEN, HEADLINES, REJECTED, scan_files
from nqtm.store.manifest import NAME, Manifest, Part, read_manifest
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
