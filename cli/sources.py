"""`nqtm sources add`, `list` and `remove`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from nqtm.cli.options import JsonOption, WorkspaceOption
from nqtm.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from nqtm.store.health import SourceHealth

app = typer.Typer(help="Keep the feeds, files and folders that are polled.")

Sources = Annotated[list[str], typer.Argument(help="URLs, files, folders, globs and OPML lists.")]


@app.command()
def add(sources: Sources, workspace: WorkspaceOption = None, json: JsonOption = False) -> None:
    """Save sources in nqtm.toml, so that `ingest` and `run` read them."""
    from nqtm.sources.urls import redact
    from nqtm.store.saved import add_sources
    from nqtm.workspace import Workspace

    added = [redact(source) for source in add_sources(Workspace.find(workspace), sources)]
    if json:
        return print_json({"added": added})
    for source in added:
        say(f"Saved {source}")
    say("`nqtm ingest` reads the saved sources." if added else "Already saved.")


@app.command("list")
def list_sources(workspace: WorkspaceOption = None, json: JsonOption = False) -> None:
    """Show the saved sources, and how they are doing."""
    from nqtm.store.health import source_health
    from nqtm.workspace import Workspace

    saved = [source for source in source_health(Workspace.find(workspace)) if source.saved]
    if json:
        print_json([source.model_dump(mode="json") for source in saved])
    elif saved:
        print_sources(saved)
    else:
        say("No sources are saved: `nqtm sources add` saves one.")


@app.command()
def remove(sources: Sources, workspace: WorkspaceOption = None, json: JsonOption = False) -> None:
    """Stop reading sources. Their headlines stay."""
    from nqtm.sources.urls import redact
    from nqtm.store.saved import remove_sources
    from nqtm.workspace import Workspace

    removed = [redact(source) for source in remove_sources(Workspace.find(workspace), sources)]
    if json:
        return print_json({"removed": removed})
    for source in removed:
        say(f"Removed {source}")
    say("The headlines stay in the store: `nqtm forget --source` removes those.")


def print_sources(sources: Sequence["SourceHealth"]) -> None:
    print_table(
        ["Source", "Polled", "Headlines", "Last read (UTC)", "Health"],
        (
            (
                source.source,
                "yes" if source.saved else "no",
                source.headlines,
                source.succeeded and f"{source.succeeded:%F %R}",
                f"failed {source.failures}× in a row: {source.error}" if source.error else source.status,
            )
            for source in sources
        ),
    )
