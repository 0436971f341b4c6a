"""When a workspace polls, retrains and frees its disk."""

from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import psutil
from croniter import croniter

from nqtm.base.options import SCHEDULE
from nqtm.base.progress import progress
from nqtm.base.records import Record
from nqtm.deployments.calling import Call, call_alone, call_prefect
from nqtm.deployments.servers import standing_api
from nqtm.workspace import Addresses, Workspace


class Schedule(Record, frozen=True):
    """`settings` has those of the schedule. Of the webhook it only says whether there is one."""

    settings: dict[str, Any]
    next: dict[str, datetime]  # Of poll, retrain and gc, unless it is off.
    has_sources: bool
    in_force: bool  # A change has reached a server that runs.


def change_schedule(workspace: Workspace, changes: dict[str, Any]) -> Schedule:
    """Save the changes, and apply them at once if a server stands."""
    settings, api = workspace.settings(**changes), None
    if any(changes.get(name) not in (None, "off") for name in ("poll", "retrain", "gc", "timezone")):
        with progress("Checking"):
            call_alone(Call("nqtm.deployments.crons:check_schedules", [settings]))
    if changes:
        workspace.save_settings(**changes)
        if api := standing_api(workspace):
            up = Addresses.of(workspace)
            folder = Path(psutil.Process(up.pid).cwd()) if up else Path.cwd()
            arguments = workspace, settings, folder, not (up and up.prefect_api == api)
            with progress("Deploying"):
                call_prefect(workspace, api, Call("nqtm.deployments.apply:deploy", arguments))
    now = datetime.now(ZoneInfo(settings.timezone))
    crons = settings.model_dump(include={"poll", "retrain", "gc"})
    return Schedule(
        settings=settings.model_dump(include={*SCHEDULE}) | {"webhook": bool(settings.webhook.get_secret_value())},
        next={name: croniter(cron, now).get_next(datetime) for name, cron in crons.items() if cron != "off"},
        has_sources=bool(settings.sources),
        in_force=bool(api),
    )
