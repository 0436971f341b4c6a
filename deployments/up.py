"""Running a workspace's servers and its worker until told to stop."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from nqtm.base.progress import progress
from nqtm.deployments import servers
from nqtm.deployments.calling import Call, call_prefect
from nqtm.deployments.service import Endpoint, Service
from nqtm.errors import InputError, ServiceError
from nqtm.sources.urls import redact
from nqtm.tracking.connection import connect, open_database
from nqtm.tracking.location import experiment_page, remote_uri
from nqtm.workspace import Addresses, Workspace
from nqtm.workspace.settings import Settings

RESTART_SECONDS = 5


@dataclass(frozen=True)
class Running:
    addresses: Addresses
    experiment_page: str
    pipeline: str  # Its deployment.
    warnings: list[str]  # Who else can reach the servers.
    servers: list[Service]
    worker: Service
    release_slots: Callable[[], None]

    def supervise(self, tell: Callable[[str], None] = print) -> NoReturn:
        """Start again whatever dies."""
        while True:
            time.sleep(1)
            for service in (*self.servers, self.worker):
                if not service.running:
                    tell(f"The {service.name} stopped, and starts again: see {service.log}.")
                    service.stop()
                    time.sleep(RESTART_SECONDS)
                    if service is self.worker:
                        self.release_slots()
                    service.revive()


@contextmanager
def up(workspace: Workspace, settings: Settings, prefect: Endpoint, mlflow: Endpoint) -> Iterator[Running]:
    """PREFECT_API_URL and MLFLOW_TRACKING_URI each take the place of a server."""
    with ExitStack() as stack:
        with workspace.lock("prefect"), progress("Starting"):
            if other := Addresses.of(workspace):
                raise InputError(f"`nqtm up` already runs for this workspace, as process {other.pid}: use that one.")
            api, tracking = os.environ.get("PREFECT_API_URL", ""), remote_uri(workspace)
            # A terminal may still hold the line that an earlier `nqtm up` printed.
            own_prefect = api in ("", servers.api_url(prefect))
            own_mlflow = tracking is None
            if own_mlflow:
                mlflow = mlflow.claim("`mlflow_port`")
            started: list[Service] = []
            if own_prefect:
                prefect = prefect.claim("`prefect_port`")
                api = servers.api_url(prefect)
                started.append(stack.enter_context(servers.prefect_server(workspace, prefect, temporary=False)))
            pool = servers.own_pool(settings)
            worker = servers.worker(workspace, pool, api)

            def release_slots() -> None:
                # On a shared server the pool may have other workers. There, and if this fails, the watchdog does it.
                if own_prefect and started[0].running:
                    with suppress(ServiceError):
                        call_prefect(workspace, api, Call("nqtm.deployments.apply:release_slots", [pool]))

            if own_mlflow:
                tracking = mlflow.url
                started.append(stack.enter_context(servers.mlflow_server(workspace, open_database(workspace), mlflow)))
            with connect(workspace, settings, create=True) as connection:
                page = experiment_page(redact(str(tracking)), connection.experiment_id())
            if own_prefect:
                started[0].wait_until_ready()
            arguments = workspace, settings, Path.cwd(), not own_prefect
            call_prefect(workspace, api, Call("nqtm.deployments.apply:take_up", arguments))
            stack.callback(release_slots)
            stack.enter_context(worker)
            for service in (*started, worker):
                service.wait_until_ready()
            addresses = stack.enter_context(servers.announcing(workspace, api, redact(str(tracking))))
        pipeline = servers.planned(settings)[0].address
        warnings = exposures(prefect.host, own_prefect, own_mlflow) if prefect.is_exposed else []
        yield Running(addresses, page, pipeline, warnings, started, worker, release_slots)


def exposures(host: str, own_prefect: bool, own_mlflow: bool) -> list[str]:
    lines = []
    if own_prefect:
        who = "has its password, which travels unencrypted," if servers.password() else "reaches it"
        cure = "" if servers.password() else " Set PREFECT_API_AUTH_STRING=USER:PASSWORD to ask for a password."
        lines.append(f"Prefect listens on {host}. Whoever {who} can run any command as you, on this machine.{cure}")
    if own_mlflow:
        lines.append(
            f"MLflow listens on {host}, with no password. Whoever reaches it can read the topics and the headlines "
            "in the reports, and change or delete the models."
        )
    return lines
