"""`nqtm up` and `nqtm schedule`."""

import signal
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from nqtm.cli.options import JsonOption, KeepDaysOption, KeepVersionsOption, WorkspaceOption
from nqtm.cli.output import note, print_json, say

if TYPE_CHECKING:
    from nqtm.deployments.up import Running
    from nqtm.settings import Settings

_SCHEDULE = {"poll", "retrain", "gc", "timezone", "min_headlines", "min_new"}
_SCHEDULE |= {"keep_versions", "keep_days", "training_pool"}


def up(
    prefect_port: Annotated[int, typer.Option(min=0, max=65535, help="Prefect's port; 0 takes a free one.")] = 4200,
    mlflow_port: Annotated[int, typer.Option(min=0, max=65535, help="MLflow's port; 0 takes a free one.")] = 5000,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback lets other machines in.")
    ] = "127.0.0.1",
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Start a Prefect server, a worker and the MLflow UI, and keep to the schedules until Ctrl-C."""
    from nqtm.deployments import up as deployments
    from nqtm.deployments.service import Endpoint
    from nqtm.workspace import Workspace

    home = Workspace.find(workspace)
    settings, prefect, mlflow = home.settings(), Endpoint(prefect_port, host), Endpoint(mlflow_port, host)
    # SIGINT too, which a script's background job inherits as ignored.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), deployments.up(home, settings, prefect, mlflow) as running:
        for line in exposures(running, host) if prefect.is_exposed else []:
            note(f"Warning: {line}", style="red")
        tell = note if json else say
        tell(f"Workspace   {home.root}")
        tell(f"Prefect UI  {running.addresses.prefect_ui}")
        tell(f"MLflow UI   {running.experiment_page}")
        for line in _describe(settings):
            tell(line)
        tell(f"To start a run with `prefect deployment run {running.pipeline}`, another terminal needs:")
        tell(f"export PREFECT_API_URL={running.addresses.prefect_api}")
        if json:
            print_json(running.addresses.model_dump(include={"prefect_api", "mlflow_ui", "workspace"}))
        print(end="", flush=True)
        note("Ctrl-C stops them all.")
        running.supervise(note)
    note("Stopped.")


def exposures(running: "Running", host: str) -> list[str]:
    from nqtm.deployments.servers import password

    lines = []
    if running.own_prefect:
        who = "has its password, which travels unencrypted," if password() else "reaches it"
        cure = "" if password() else " Set PREFECT_API_AUTH_STRING=USER:PASSWORD to ask for a password."
        lines.append(f"Prefect listens on {host}. Whoever {who} can run any command as you, on this machine.{cure}")
    if running.own_mlflow:
        lines.append(
            f"MLflow listens on {host}, with no password. Whoever reaches it can read the topics and the headlines "
            "in the reports, and change or delete the models."
        )
    return lines


def schedule(
    retrain: Annotated[str | None, typer.Option(help="When to retrain: cron, such as '0 6 * * *', or off.")] = None,
    poll: Annotated[str | None, typer.Option(help="When to read the saved sources: cron, or off.")] = None,
    gc: Annotated[str | None, typer.Option(help="When to free old caches and versions: cron, or off.")] = None,
    timezone: Annotated[str | None, typer.Option(help="The time zone of all three, such as Europe/Berlin.")] = None,
    min_headlines: Annotated[int | None, typer.Option(help="A retraining waits for this many headlines.")] = None,
    min_new: Annotated[int | None, typer.Option(help="And for this many new ones.")] = None,
    keep_versions: KeepVersionsOption = None,
    keep_days: KeepDaysOption = None,
    training_pool: Annotated[
        str | None, typer.Option(help="The work pool that retrains, such as one of GPU workers; '' for the usual.")
    ] = None,
    webhook: Annotated[
        str | None, typer.Option(help="A URL for digests and failures, in Slack's format; '' for none.")
    ] = None,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Show or change when sources are polled, the model is retrained, and the disk is freed."""
    changes = {name: value for name, value in locals().items() if name in {*_SCHEDULE, "webhook"} and value is not None}
    from nqtm.deployments.session import redeploy
    from nqtm.workspace import Workspace

    home = Workspace.find(workspace)
    settings = home.settings(**changes)
    if changes:
        home.save_settings(**changes)
        note("Saved, and in force." if redeploy(home, settings) else "Saved. `nqtm up` keeps to it.")
    if json:
        print_json(settings.model_dump(include=_SCHEDULE) | {"webhook": bool(settings.webhook.get_secret_value())})
    else:
        for line in _describe(settings):
            say(line)


def _describe(settings: "Settings") -> list[str]:
    from datetime import datetime
    from zoneinfo import ZoneInfo

    from croniter import croniter

    def when(cron: str) -> str:
        now = datetime.now(ZoneInfo(settings.timezone))
        return (
            cron
            if cron == "off"
            else f"{cron} ({settings.timezone}), next at {croniter(cron, now).get_next(datetime):%F %R}"
        )

    enough = f", given {settings.min_headlines:,} headlines and {settings.min_new:,} new ones"
    return [
        f"Polling     {when(settings.poll)}"
        + ("" if settings.sources else "; no source is saved: see `nqtm sources add`"),
        f"Retraining  {when(settings.retrain)}" + ("" if settings.retrain == "off" else enough),
        *([f"Training    in the work pool {settings.training_pool}"] if settings.training_pool else []),
        f"Freeing     {when(settings.gc)}, keeping the newest {settings.keep_versions:,} of the versions",
        *(["Webhook     set"] if settings.webhook.get_secret_value() else []),
    ]
