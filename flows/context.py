"""What a flow run needs to know of where and why it was started."""

import os
from contextlib import chdir
from pathlib import Path
from typing import Any

from prefect import Flow, State, get_client
from prefect.client.schemas import FlowRun
from prefect.client.schemas.filters import (
    FlowRunFilter,
    FlowRunFilterDeploymentId,
    FlowRunFilterExpectedStartTime,
    FlowRunFilterTags,
)
from prefect.context import FlowRunContext

from nqtm.topics.digest import slack_escape
from nqtm.tracking import webhook
from nqtm.workspace import Workspace

SCHEDULED = "auto-scheduled"


def in_users_folder() -> chdir[str]:
    """A worker runs a flow in a temporary folder. Relative paths mean the one that it was deployed from."""
    folder = os.environ.get("NQTM_DEPLOYED_FROM", "")
    return chdir(folder if folder and Path(folder).is_dir() else ".")


def is_scheduled() -> bool:
    return SCHEDULED in _flow_run().tags


def is_overtaken() -> bool:
    """Whether a later scheduled run is due as well. After downtime, Prefect starts every run that was missed."""
    run = _flow_run()
    if not (is_scheduled() and run.deployment_id and run.expected_start_time):
        return False
    due = FlowRunFilter(
        deployment_id=FlowRunFilterDeploymentId(any_=[run.deployment_id]),
        tags=FlowRunFilterTags(all_=[SCHEDULED]),
        expected_start_time=FlowRunFilterExpectedStartTime(after_=run.expected_start_time, before_=run.start_time),
    )
    with get_client(sync_client=True) as client:
        return any(other.id != run.id for other in client.read_flow_runs(flow_run_filter=due, limit=2))


def report_failure(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    with in_users_folder():
        settings = Workspace.find(flow_run.parameters.get("workspace")).settings()
    if settings.webhook.get_secret_value():
        webhook.post(settings.webhook, slack_escape(f"A run of {flow.name} failed. {state.message or ''}"))


def _flow_run() -> FlowRun:
    context = FlowRunContext.get()
    assert context is not None and context.flow_run is not None
    return context.flow_run
