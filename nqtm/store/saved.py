"""The sources that nqtm.toml keeps, to be polled."""

from collections.abc import Sequence
from pathlib import Path

from nqtm.errors import InputError
from nqtm.sources.locate import absolute, locate
from nqtm.sources.urls import is_url, is_web, redact
from nqtm.store.manifest import origin_key
from nqtm.store.transaction import changing
from nqtm.workspace import Workspace


def anchored(source: str, workspace: Workspace) -> str:
    """A path written into nqtm.toml by hand counts from there, so that it means the same to a scheduled run."""
    return source if is_url(source) else absolute(source, workspace.root)


def saved_sources(workspace: Workspace) -> list[str]:
    return list(dict.fromkeys(anchored(source, workspace) for source in workspace.settings().sources))


def add_sources(workspace: Workspace, sources: Sequence[str]) -> list[str]:
    """Save sources, and return those that are new. A folder may still be empty."""
    wanted = dict.fromkeys(map(absolute, sources))
    for source in wanted:
        if not is_web(source) and not Path(source).is_dir():
            locate(source)
    with workspace.lock("settings"):
        saved = saved_sources(workspace)
        new = [source for source in wanted if source not in saved]
        workspace.save_settings(sources=saved + new)
    return new


def remove_sources(workspace: Workspace, sources: Sequence[str]) -> list[str]:
    """Stop polling sources, each given in full or as it is shown, and return them. Their failures no longer count."""
    removed = []
    saved = saved_sources(workspace)
    for given in sources:
        wanted = given if is_url(given) else absolute(given)
        matches = [wanted] if wanted in saved else [source for source in saved if redact(source) == wanted]
        if len(matches) != 1:
            cure = "give the one to remove in full" if matches else "`nqtm sources list` shows them"
            raise InputError(f"{redact(given)} is {'several' if matches else 'none'} of the saved sources: {cure}.")
        removed += matches
    with workspace.lock("settings"):
        workspace.save_settings(sources=[source for source in saved_sources(workspace) if source not in removed])
    if workspace.store.exists():
        with changing(workspace) as transaction:
            origins = transaction.manifest.origins
            keys = [key for key in map(origin_key, removed) if key in origins]
            keys += [member for key in keys for member in origins[key].members if member in origins]
            for key in keys:
                origins[key].error, origins[key].failures = None, 0
    return removed
