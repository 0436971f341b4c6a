"""A Prefect server for one command: the one that is set, else that of `nqtm up`, else a temporary one."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

import httpx
import psutil

from nqtm.addresses import USUAL_PREFECT_UI, Addresses
from nqtm.deployments.servers import api_url, client_environment, prefect_server, wait_for_prefect
from nqtm.deployments.service import Endpoint, Service
from nqtm.deployments.watching import reviving, watching
from nqtm.disk import naming_a_full_disk
from nqtm.errors import InputError, ServiceError
from nqtm.progress import progress
from nqtm.settings import Settings
from nqtm.sources.urls import redact
from nqtm.workspace import Workspace

SETTLE_SECONDS = 15


def standing_api(workspace: Workspace) -> str | None:
    """The address of a server that outlasts this command."""
    up = Addresses.of(workspace)
    return os.environ.get("PREFECT_API_URL") or (up.prefect_api if up else None)


def use_api(workspace: Workspace, api: str) -> None:
    """Point this process at `api`. It must come before Prefect is imported."""
    if "@" in urlsplit(api).netloc:  # Prefect would print it in its logs and its links.
        raise InputError("PREFECT_API_URL holds a password: give that as PREFECT_API_AUTH_STRING=USER:PASSWORD.")
    with workspace.lock("settings"):  # It refuses a place where no workspace can be.
        workspace.prefect.mkdir(exist_ok=True)
    if api != os.environ.get("PREFECT_API_URL"):  # A team's server may need the user's own profile.
        os.environ["PREFECT_HOME"] = str(workspace.prefect)
    # The command prints its own account of a run; the server still gets the logs.
    os.environ.update(client_environment(api), PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="CRITICAL")
    # While a server restarts, each event and each log line that waits would be reported.
    os.environ["PREFECT_INTERNAL_LOGGING_LEVEL"] = "CRITICAL"
    logging.raiseExceptions = False


def check_api() -> None:
    from prefect import get_client

    with _naming_prefect(), get_client(sync_client=True) as client:
        client.read_flows(limit=1)  # The health check would pass without the password.


@contextmanager
def _naming_prefect() -> Iterator[None]:
    api = os.environ["PREFECT_API_URL"]
    try:
        yield
    except (httpx.HTTPError, RuntimeError) as raised:
        error = raised if isinstance(raised, httpx.HTTPError) else raised.__cause__
        if isinstance(raised, ServiceError) or not isinstance(error, httpx.HTTPError):
            raise
        code = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
        if code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            fault = "refused the credentials: check PREFECT_API_AUTH_STRING, or PREFECT_API_KEY for Prefect Cloud"
        else:
            fault = f"answered {code}" if code else f"does not answer ({type(error).__name__})"
            fault += ": check it and run this again, or unset PREFECT_API_URL if it is set"
        raise ServiceError(f"The Prefect server at {redact(api)} {fault}.") from None


def redeploy(workspace: Workspace, settings: Settings) -> bool:
    """Apply the schedules at once, if a server stands."""
    if not (api := standing_api(workspace)):
        return False
    use_api(workspace, api)
    from nqtm.deployments.apply import deploy

    up = Addresses.of(workspace)
    with progress("Deploying"):
        check_api()
        folder = Path(psutil.Process(up.pid).cwd()) if up else Path.cwd()
        deploy(workspace, settings, folder, shared=not (up and up.prefect_api == api))
    return True


@contextmanager
def prefect_session(
    workspace: Workspace, meanwhile: Callable[[], object], give_up: Callable[[str], NoReturn]
) -> Iterator[None]:
    """Let flows run within the block. `meanwhile` is work, such as imports, to do while a server starts.

    `give_up` must end the process. It is told why, if the server is gone for good.
    """
    with naming_a_full_disk(workspace.root), ExitStack() as stack:
        if api := standing_api(workspace):
            use_api(workspace, api)
            with progress("Starting"):
                check_api()
                meanwhile()
        else:
            with workspace.lock("prefect"), progress("Starting"):
                endpoint = Endpoint().claim("port")
                server = stack.enter_context(prefect_server(workspace, endpoint, temporary=True))
                use_api(workspace, api_url(endpoint))
                os.environ["PREFECT_UI_URL"] = USUAL_PREFECT_UI  # For links, which outlast this server.
                meanwhile()
                wait_for_prefect(workspace, server)
            stack.callback(_settle, server)
            stack.enter_context(reviving(server))
        with watching(os.environ["PREFECT_API_URL"], give_up), _naming_prefect():
            yield


def _settle(server: Service) -> None:
    """Task runs reach the server as events, some time later. Stopping it sooner would lose them."""
    from prefect import get_client
    from prefect.client.schemas.filters import TaskRunFilter, TaskRunFilterId
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    from nqtm.tasks.retries import latest_runs

    if not server.running:
        return
    APILogWorker.drain_all()
    EventsWorker.drain_all()
    deadline = time.monotonic() + SETTLE_SECONDS
    last = TaskRunFilter(id=TaskRunFilterId(any_=list(latest_runs)))
    with get_client(sync_client=True) as client, suppress(httpx.HTTPError):
        while latest_runs and time.monotonic() < deadline:
            if sum(
                bool(run.state and run.state.is_final()) for run in client.read_task_runs(task_run_filter=last)
            ) == len(latest_runs):
                return
            time.sleep(0.1)
