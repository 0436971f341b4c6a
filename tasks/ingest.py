"""From files and feeds to the store, which remembers by itself what it has read."""

from collections.abc import Sequence

from prefect import get_run_logger

from nqtm.errors import InputError, ServiceError
from nqtm.settings import Settings
from nqtm.sources.options import ReadOptions
from nqtm.store import ingest as store
from nqtm.store.health import FAILURES, source_health
from nqtm.store.results import IngestResult
from nqtm.tasks.retries import retried
from nqtm.topics.digest import slack_escape
from nqtm.tracking import webhook
from nqtm.workspace import Workspace


@retried
def ingest(workspace: Workspace, settings: Settings, sources: Sequence[str], options: ReadOptions) -> IngestResult:
    """Read `sources`, and those of nqtm.toml."""
    result = store.ingest(workspace, sources, options, saved=settings.sources)
    for failure in result.failures:
        get_run_logger().warning("Failed: %s", failure)
    if result.failures and settings.webhook.get_secret_value():
        _tell_of_lasting_failures(workspace, settings, result)
    return result


def require_headlines(found: int, ingested: IngestResult) -> None:
    if not found and ingested.failures:
        raise ServiceError(f"The workspace has no headlines, and a source failed. {ingested.failures[0]}")
    if not found:
        raise InputError("The workspace has no headlines: give a file or a feed, or try `nqtm run --demo`.")


def _tell_of_lasting_failures(workspace: Workspace, settings: Settings, result: IngestResult) -> None:
    """Once for each outage, and not at every poll."""
    tried = {report.source for report in result.sources if report.status == "failed"}
    lasting = [found for found in source_health(workspace) if found.failures == FAILURES and found.source in tried]
    try:
        if lasting:
            webhook.post(settings.webhook, slack_escape("\n".join(found.complaint for found in lasting)))
    except (InputError, ServiceError) as error:
        get_run_logger().warning("%s", error)
