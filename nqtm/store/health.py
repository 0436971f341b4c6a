"""How the store and its sources are doing."""

from datetime import datetime
from typing import Literal

import polars as pl
from pydantic import BaseModel

from nqtm.sources.urls import redact
from nqtm.store.headlines import Store
from nqtm.store.manifest import Origin, origin_key, read_manifest
from nqtm.store.results import name_error
from nqtm.store.saved import saved_sources
from nqtm.workspace import Workspace

FAILURES = 3  # In a row. A feed that fails less often needs nobody.


class StoreHealth(BaseModel):
    headlines: int
    undated: int
    rejected: int
    oldest: datetime | None
    newest: datetime | None
    last_added: datetime | None
    ingests: int
    bytes: int


class SourceHealth(BaseModel):
    source: str
    saved: bool
    """Whether polling reads it: it is in nqtm.toml, or in a folder or a list of feeds that is."""
    status: Literal["ok", "failing", "not read yet"]
    headlines: int
    checked: datetime | None
    succeeded: datetime | None
    failures: int
    """How many attempts in a row have failed."""
    error: str | None

    @property
    def complaint(self) -> str:
        return f"A source has failed {self.failures}× in a row. {name_error(self.source, self.error)}"


def store_health(workspace: Workspace) -> StoreHealth:
    store, manifest = Store(workspace), read_manifest(workspace.store)
    published = pl.col("published")
    figures = store.scan().select(
        headlines=pl.len(), undated=published.null_count(), oldest=published.min(), last_added=pl.col("ingested").max()
    )
    return StoreHealth(
        **figures.collect().row(0, named=True),
        rejected=store.rejected().select(pl.len()).collect().item(),
        newest=store.newest(),
        ingests=manifest.ingests,
        bytes=sum(part.bytes for part in manifest.parts),
    )


def source_health(workspace: Workspace) -> list[SourceHealth]:
    """The saved sources, then any other that failed or has headlines in the store. A folder stands for its files."""
    origins = read_manifest(workspace.store).origins
    counts = dict(Store(workspace).scan().group_by("source").len().collect().iter_rows())
    saved = {origin_key(source): source for source in saved_sources(workspace)}
    origins = {key: Origin(source=redact(source)) for key, source in saved.items()} | origins
    polled = {*saved, *(member for key in saved for member in origins[key].members)}
    polled.update([member for key in polled if key in origins for member in origins[key].members])
    in_folders = {member for origin in origins.values() if origin.digest is None for member in origin.members}
    health = []
    for key, origin in origins.items():
        members = [origins[member].source for member in origin.members if member in origins]
        headlines = sum(counts.get(source, 0) for source in {origin.source, *members})
        if key in saved or origin.error or ((headlines or key in polled) and key not in in_folders):
            health.append(
                SourceHealth(
                    **origin.model_dump(include={"source", "checked", "succeeded", "failures", "error"}),
                    saved=key in polled,
                    status="failing" if origin.error else "ok" if origin.checked else "not read yet",
                    headlines=headlines,
                )
            )
    return health
