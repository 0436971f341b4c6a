"""Polling: the deployment nqtm-ingest/poll."""

from prefect import flow, get_run_logger

from nqtm.base.options import ReadOptions
from nqtm.flows.context import cancel_missed_runs, in_users_folder, report_failure
from nqtm.tasks.ingest import catch_up, ingest
from nqtm.workspace import Workspace
from nqtm.workspace.journal import journalled


@flow(name="nqtm-ingest", persist_result=False, on_failure=[report_failure])
def poll(workspace: str | None = None) -> None:
    """Read the sources of nqtm.toml. A feed holds only its latest entries, so this runs more often than training.

    Args:
        workspace: The folder that holds all state.
    """
    cancel_missed_runs()
    with in_users_folder():
        home = Workspace.find(workspace)
        settings = home.settings()
        catch_up(home, settings)
        if settings.sources:
            with journalled(home, "poll") as conclude:
                conclude(news := ingest(home, settings, [], ReadOptions()).news())
            get_run_logger().info(news)
