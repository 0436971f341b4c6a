"""Running a workspace's servers and its worker until told to stop."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import httpx

from nqtm.addresses import Addresses
from nqtm.deployments import servers
from nqtm.deployments.service import Endpoint, Service
from nqtm.deployments.session import check_api, use_api
from nqtm.errors import InputError
from nqtm.progress import progress
from nqtm.settings import Settings
from nqtm.sources.urls import redact
from nqtm.tracking.connection import connect
from nqtm.tracking.database import embedded_uri, open_database, remote_uri
from nqtm.tracking.links import experiment_page
from nqtm.workspace import Workspace

RESTART_SECONDS = 5


@dataclass(frozen=True)
class Running:
    addresses: Addresses
    experiment_page: str
    pipeline: str  # Its deployment.
    own_prefect: bool
    own_mlflow: bool
    servers: list[Service]
    worker: Service
    release_slots: Callable[[], None]

    def supervise(self, tell: Callable[[str], None]) -> NoReturn:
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
            api, tracking = os.environ.get("PREFECT_API_URL", ""), remote_uri()
            # A terminal may still hold the line that an earlier `nqtm up` printed.
            own_prefect = api in ("", servers.api_url(prefect))
            own_mlflow = tracking in (None, embedded_uri(workspace))
            if own_mlflow:
                mlflow = mlflow.claim("--mlflow-port")
            started = []
            if own_prefect:
                prefect = prefect.claim("--prefect-port")
                api = servers.api_url(prefect)
                started.append(stack.enter_context(servers.prefect_server(workspace, prefect, temporary=False)))
            use_api(workspace, api)
            from nqtm.deployments import apply

            pool = apply.own_pool(settings)

            def release_slots() -> None:
                # On a shared server the pool may have other workers. There, and if this fails, the watchdog does it.
                if own_prefect:
                    with suppress(httpx.HTTPError):
                        apply.release_slots(pool)

            if own_mlflow:
                tracking = mlflow.url
                started.append(stack.enter_context(servers.mlflow_server(workspace, open_database(workspace), mlflow)))
            with connect(workspace, settings, create=True) as connection:
                page = experiment_page(redact(str(tracking)), connection.experiment_id())
            if own_prefect:
                servers.wait_for_prefect(workspace, started[0])
            check_api()
            release_slots()
            stack.callback(release_slots)
            apply.deploy(workspace, settings, Path.cwd(), shared=not own_prefect)
            worker = stack.enter_context(servers.worker(workspace, pool))
            for service in (*started, worker):
                service.wait_until_ready()
            addresses = stack.enter_context(servers.announcing(workspace, api, redact(str(tracking))))
        pipeline = apply.planned(settings)[0].address
        yield Running(addresses, page, pipeline, own_prefect, own_mlflow, started, worker, release_slots)
