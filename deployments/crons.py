"""Asking Prefect whether it takes a workspace's schedules. It allows less than cron's library and Python's zones do."""

from prefect.client.schemas.schedules import CronSchedule

from nqtm.errors import InputError
from nqtm.workspace.settings import Settings


def check_schedules(settings: Settings) -> None:
    # A machine that has the zone "localtime" takes it, and the server may be another.
    if settings.timezone == "localtime" or not _is_taken("0 0 * * *", settings.timezone):
        raise InputError(f"`timezone` is {settings.timezone!r}, which Prefect refuses: give one like Europe/Berlin.")
    for name, cron in settings.model_dump(include={"poll", "retrain", "gc"}).items():
        if cron != "off" and not _is_taken(cron, "UTC"):
            raise InputError(f"`{name}` is {cron!r}, which Prefect refuses: give plain cron, such as '0 6 * * *'.")


def _is_taken(cron: str, timezone: str) -> bool:
    try:
        CronSchedule(cron=cron, timezone=timezone)
    except ValueError:
        return False
    return True
