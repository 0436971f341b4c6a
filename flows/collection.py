"""Freeing the disk on a schedule."""

from prefect import flow, get_run_logger

from nqtm.flows.context import cancel_missed_runs, in_users_folder, real_workspace, report_failure
from nqtm.tasks.wrapping import retried
from nqtm.tracking.retention import collect


@flow(name="nqtm-gc", persist_result=False, on_failure=[report_failure])
def gc(workspace: str | None = None) -> None:
    """Remove old caches and versions, as `nqtm gc` does.

    Args:
        workspace: The folder that holds all state.
    """
    cancel_missed_runs()
    with in_users_folder():
        home = real_workspace(workspace)
        get_run_logger().info("%s", retried(collect)(home, home.settings()))
