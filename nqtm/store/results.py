"""What an ingest did. Rows read always equal rows added, duplicate and rejected."""

from datetime import datetime
from typing import Literal, Self

import polars as pl

from nqtm.base.records import Record
from nqtm.errors import InputError, ServiceError
from nqtm.sources.headlines import Reading


class Counts(Record):
    read: int = 0
    added: int = 0
    duplicates: int = 0
    rejected: int = 0
    replaced: int = 0
    """Stored headlines that made way for a new reading of their file."""
    forgotten: int = 0
    """Those of the duplicates that stay out because the user forgot them."""
    bad_dates: int = 0
    """Rows whose date is unreadable, relative or in the future."""


class Trouble(Record):
    """Why rows were rejected or their dates not used, with the first line or date concerned."""

    reason: str
    rows: int
    example: str


class Example(Record):
    """A row as it is stored."""

    text: str
    published: datetime | None
    url: str | None
    label: str | None

    @classmethod
    def among(cls, headlines: pl.DataFrame) -> list[Self]:
        """The first, the middle and the last."""
        places = sorted({0, headlines.height // 2, headlines.height - 1}) if headlines.height else []
        return [cls(**row) for row in headlines.select(*cls.model_fields)[places].iter_rows(named=True)]


class SourceReport(Counts):
    source: str
    status: Literal["read", "unchanged", "skipped", "failed"]
    error: str | None = None
    readings: list[Reading] = []
    kept_flags: bool = False
    rejections: list[Trouble] = []
    date_troubles: list[Trouble] = []
    examples: list[Example] = []
    """Some of the rows that were added, if the file is new or is read in a new way."""

    @property
    def trouble(self) -> str:
        return name_error(self.source, self.error)


class IngestResult(Counts):
    ingest: int | None
    """The number by which `forget` undoes this ingest. None if it added nothing."""
    total: int
    """Headlines in the store now."""
    sources: list[SourceReport]

    @property
    def failures(self) -> list[str]:
        return [report.trouble for report in self.sources if report.status == "failed"]

    def require_headlines(self, found: int) -> None:
        """Refuse to go on if none were `found`, in the store or in a window of it."""
        if not found and self.failures:
            raise ServiceError(f"The workspace has no headlines, and a source failed. {self.failures[0]}")
        if not found:
            raise InputError("The workspace has no headlines: give a file or a feed, or try `nqtm run --demo`.")

    def news(self) -> str:
        failed = f" Of the sources, {len(self.failures):,} failed." if self.failures else ""
        return f"Added {self.added:,} headline{'s' * (self.added != 1)}.{failed}"


def name_error(source: str, error: str | None) -> str:
    """An error about a file names it already."""
    return str(error) if source in str(error) else f"{source}: {error}"
