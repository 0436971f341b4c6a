"""What a run and its version record about themselves, for later runs to read. MLflow keeps it as tags."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

import polars as pl

from nqtm.base.files import check_format
from nqtm.base.records import Record

FORMAT = 2  # A version has one tag for the whole record, and a model that release 0.1.0 cannot read.
PREFIX = "nqtm."


class Provenance(Record, frozen=True):
    format: int = FORMAT
    recipe: str  # A fingerprint of the texts, the model settings and the code that trains.
    inputs: str  # The same, and of all else that changes the scores.
    settings: str  # A fingerprint of the model settings and the saved sources.
    steering: str | None = None  # One of the subjects, corrections and splits, if there were any.
    model: str  # The hash of the trained model, before its topics got their ids.
    files: str  # The hash of the model as it is registered.
    preset: str
    seed: int
    start: int | None = None  # The version that training started from.
    oldest: datetime | None = None  # The window's first and last dates, and its last ingest.
    newest: datetime | None = None
    ingested: datetime
    next_id: int  # No topic up to this model has had this id, or a higher one.
    promote: bool
    refused: bool  # By the gate.
    verdict: str

    def saw(self) -> pl.Expr:
        """Whether a headline was in this run's window."""
        seen = pl.col("ingested") <= self.ingested
        if self.oldest and self.newest:
            seen &= pl.col("published").is_between(self.oldest, self.newest).fill_null(True)
        return seen

    def tags(self) -> dict[str, str]:
        """A run's, by each of which it can be searched."""
        return {PREFIX + name: str(value) for name, value in self.model_dump(mode="json", exclude_none=True).items()}

    def packed_tags(self) -> dict[str, str]:
        """A version's, since the registry's list shows them all. By the format, an older nqtm refuses it."""
        return {f"{PREFIX}format": str(self.format), f"{PREFIX}record": self.model_dump_json(exclude_none=True)}

    @classmethod
    def from_tags(cls, tags: Mapping[str, str], what: str) -> Self | None:
        """None for a run or a version that nqtm did not make."""
        fields = {name.removeprefix(PREFIX): value for name, value in tags.items() if name.startswith(PREFIX)}
        if "format" not in fields:
            return None
        check_format(what, int(fields["format"]), FORMAT)
        return cls.model_validate_json(fields["record"]) if "record" in fields else cls.model_validate(fields)


@dataclass(frozen=True)
class Version:
    number: int
    run_id: str
    created: datetime
    provenance: Provenance
    copy_of: str | None = None  # Such as "version 3", if someone made it with MLflow's "Promote model".


@dataclass(frozen=True)
class StoredVersion:
    """A registered version, with its files at hand."""

    version: Version
    folder: Path


@dataclass(frozen=True)
class LoggedRun:
    id: str
    provenance: Provenance
    metrics: dict[str, float]
    scored_on: str
    logged_model: str  # Empty when the model was in the registry already.
    version: int | None
