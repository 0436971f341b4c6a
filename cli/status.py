"""`nqtm status`."""

from datetime import UTC
from typing import TYPE_CHECKING, Annotated

import typer

from nqtm.cli.options import JsonOption, WorkspaceOption
from nqtm.cli.output import print_json, print_table, say
from nqtm.cli.sources import print_sources

if TYPE_CHECKING:
    from nqtm.deployments.status import Champion, Status
    from nqtm.store.health import StoreHealth


def status(
    max_age: Annotated[str | None, typer.Option(help="Count an older champion as a problem, such as 3d.")] = None,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Show the servers, the runs, the sources, the champion and the disk. Exit with 1 if any needs a person."""
    from nqtm.deployments.status import read_status
    from nqtm.topics.trends import parse_span
    from nqtm.workspace import Workspace

    home = Workspace.find(workspace)
    found = read_status(home, home.settings(), parse_span(max_age, "--max-age") if max_age else None)
    if json:
        print_json(found.model_dump(mode="json"))
    else:
        _print(found)
    if not found.ok:
        raise typer.Exit(1)


def _print(found: "Status") -> None:
    from nqtm.disk import in_words

    parts = ", ".join(f"{name} {in_words(size)}" for name, size in found.disk.parts.items() if size >= 50_000)
    say(f"Workspace  {found.workspace}")
    for server in found.servers:
        pool = "of the pool " if server.name == "worker" else ""
        say(f"{server.name.replace('worker', 'Worker'):11}{pool}{server.address}: {'down' if server.error else 'up'}")
    if not found.servers:
        say("Servers    none: `nqtm up` does not run")
    say(f"Champion   {_describe_champion(found.champion)}")
    say(f"Store      {_describe_store(found.store)}")
    say(f"Disk       {in_words(found.disk.used)} in use{parts and f' ({parts})'}, {in_words(found.disk.free)} free")
    if rows := [
        (
            kind,
            runs.next and f"{runs.next.astimezone(UTC):%F %R}",
            runs.last and f"{runs.last.started.astimezone(UTC):%F %R}",
            runs.last and (runs.last.message if runs.last.state == "completed" else runs.last.state),
        )
        for kind, runs in found.runs.items()
        if runs.last or runs.next
    ]:
        say()
        print_table(["Run", "Next (UTC)", "Last (UTC)", "Outcome"], rows)
    if found.sources:
        say()
        print_sources(found.sources)
    say()
    for problem in found.problems:
        say(f"Problem: {problem}", style="red")
    if found.ok:
        say("All is well.")


def _describe_champion(champion: "Champion | None") -> str:
    if champion is None:
        return "none"
    hours = champion.age_seconds / 3600
    age = f"{hours * 60:.0f} min" if hours < 2 else f"{hours:.0f} hours" if hours < 48 else f"{hours / 24:.0f} days"
    return f"version {champion.version}, {age} old" + (", held by a rollback" if champion.held else "")


def _describe_store(store: "StoreHealth") -> str:
    if not store.headlines:
        return "empty: `nqtm ingest` adds headlines"
    span = f" from {store.oldest:%F} to {store.newest:%F}" if store.newest else ""
    return f"{store.headlines:,} headlines{span}, {store.undated:,} undated, {store.rejected:,} rows rejected"
