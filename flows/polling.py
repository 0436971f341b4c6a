"""Polling alone, which imports neither MLflow nor the model."""

from prefect import flow, get_run_logger

from nqtm.flows.context import cancel_missed_runs, in_users_folder, report_failure
from nqtm.journal import journalled
from nqtm.sources.options import ReadOptions
from nqtm.tasks.ingest import ingest
from nqtm.workspace import Workspace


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
        if settings.sources:
            with journalled(home, "poll") as conclude:
                result = ingest(home, settings, [], ReadOptions())
                news = f"Added {result.added:,} headline{'s' * (result.added != 1)}."
                if result.failures:
                    news += f" Of the sources, {len(result.failures):,} failed."
                conclude(news)
            get_run_logger().info(news)
