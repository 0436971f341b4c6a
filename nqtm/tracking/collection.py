"""`nqtm gc`: freeing the disk. It never touches the store."""

from pydantic import BaseModel

from nqtm import tidying
from nqtm.disk import bytes_in, in_words
from nqtm.journal import journalled
from nqtm.settings import Settings
from nqtm.tracking.connection import connect, has_store
from nqtm.tracking.registry import Registry
from nqtm.tracking.retention import old_versions, remove_versions
from nqtm.workspace import Workspace


class Collected(BaseModel, frozen=True):
    cache_bytes: int = 0
    versions: list[int] = []
    version_bytes: int = 0  # In the workspace, and so 0 for a tracking server.
    dry_run: bool = False

    def __str__(self) -> str:
        if not (self.cache_bytes or self.versions or self.version_bytes):
            return "There is nothing to free."
        size = f" ({in_words(self.version_bytes)})" if self.version_bytes else ""
        versions = f"{len(self.versions)} old {'version' if len(self.versions) == 1 else 'versions'}{size}"
        return f"{'Would remove' if self.dry_run else 'Removed'} {in_words(self.cache_bytes)} of caches and {versions}."


def collect(workspace: Workspace, settings: Settings, *, all_caches: bool = False, dry_run: bool = False) -> Collected:
    if not workspace.exists():
        return Collected(dry_run=dry_run)
    if dry_run:
        return _collect(workspace, settings, all_caches, dry_run)
    with journalled(workspace, "gc") as conclude, workspace.lock("grid"), workspace.lock("pipeline"):
        collected = _collect(workspace, settings, all_caches, dry_run)
        conclude(str(collected))
    return collected


def _collect(workspace: Workspace, settings: Settings, all_caches: bool, dry_run: bool) -> Collected:
    # Files first: on a full disk, a database can delete nothing.
    stale = tidying.stale_files(workspace, settings.keep_days, all_caches=all_caches)
    cache_bytes = tidying.remove_files(stale, dry_run=dry_run)
    if not dry_run:
        tidying.trim_logs(workspace)
    old, before = [], bytes_in(workspace.artifacts)
    if has_store(workspace):
        with connect(workspace, settings) as connection:
            registry = Registry(connection)
            old = old_versions(registry, settings.keep_versions)
            if not dry_run:
                remove_versions(registry, old)
    return Collected(
        cache_bytes=cache_bytes,
        versions=[version.number for version in old],
        version_bytes=max(before - bytes_in(workspace.artifacts), 0),
        dry_run=dry_run,
    )
