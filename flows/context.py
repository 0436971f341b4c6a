"""What a flow run needs to know of where and why it was started."""

import os
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from contextvars import ContextVar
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

from nqtm.settings import Settings
from nqtm.sources.urls import redact
from nqtm.topics.digest import slack_escape
from nqtm.tracking import webhook
from nqtm.workspace import Workspace

_SCHEDULED = "auto-scheduled"
_hidden: ContextVar[Sequence[str]] = ContextVar("hidden", default=())


def in_users_folder() -> chdir[str]:
    """A worker runs a flow in a temporary folder. Relative paths mean the one that it was deployed from."""
    folder = os.environ.get("NQTM_DEPLOYED_FROM", "")
    return chdir(folder if folder and Path(folder).is_dir() else ".")


@contextmanager
def hiding_tokens(urls: Sequence[str]) -> Iterator[None]:
    """Prefect stores a flow's parameters. Within the block, give it these redacted, and it can still `reveal` them."""
    token = _hidden.set(urls)
    try:
        yield
    finally:
        _hidden.reset(token)


def reveal(*parameters: str) -> list[str]:
    """Two feeds may differ in nothing but their tokens, so the order decides."""
    hidden, revealed = list(_hidden.get()), []
    for parameter in parameters:
        if found := next((url for url in hidden if redact(url) == parameter), None):
            hidden.remove(found)
        revealed.append(found or parameter)
    return revealed


def real_sources(parameter: list[str] | str | None) -> list[str]:
    return reveal(*([parameter] if isinstance(parameter, str) else parameter or []))


def real_settings(workspace: Workspace, **flags: Any) -> Settings:
    if flags.get("reference"):
        (flags["reference"],) = reveal(flags["reference"])
    return workspace.settings(**flags)


def is_scheduled() -> bool:
    return _SCHEDULED in _flow_run().tags


def is_overtaken() -> bool:
    """Whether a later scheduled run is due as well. After downtime, Prefect starts every run that was missed."""
    run = _flow_run()
    if not (is_scheduled() and run.deployment_id and run.expected_start_time):
        return False
    due = FlowRunFilter(
        deployment_id=FlowRunFilterDeploymentId(any_=[run.deployment_id]),
        tags=FlowRunFilterTags(all_=[_SCHEDULED]),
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
