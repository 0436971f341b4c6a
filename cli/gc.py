"""`nqtm gc`."""

from typing import Annotated

import typer

from nqtm.cli.options import JsonOption, KeepDaysOption, KeepVersionsOption, WorkspaceOption
from nqtm.cli.output import print_json, say


def gc(
    keep_versions: KeepVersionsOption = None,
    keep_days: KeepDaysOption = None,
    all_caches: Annotated[
        bool, typer.Option("--all-caches", help="Empty the cache, whose files can all be made again.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Free old caches and versions. The champion, its predecessor and the headlines always stay."""
    from nqtm.tracking.collection import collect
    from nqtm.workspace import Workspace

    home = Workspace.find(workspace)
    settings = home.settings(keep_versions=keep_versions, keep_days=keep_days)
    collected = collect(home, settings, all_caches=all_caches, dry_run=dry_run)
    if json:
        print_json(collected.model_dump())
    else:
        say(str(collected))
