"""How the Prefect server, the worker and the MLflow UI of a workspace are started, and found while they run."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from nqtm.addresses import Addresses
from nqtm.deployments.service import LOOPBACK, Endpoint, Service
from nqtm.files import remove, replacing
from nqtm.workspace import Workspace

FLOW_RUN_DAYS = 30


@contextmanager
def announcing(workspace: Workspace, prefect_api: str, mlflow_ui: str) -> Iterator[Addresses]:
    """Let other commands find these servers within the block."""
    addresses = Addresses(
        prefect_api=prefect_api,
        mlflow_ui=mlflow_ui,
        workspace=str(workspace.root),
        pid=os.getpid(),
        started=psutil.Process().create_time(),
    )
    with replacing(workspace.addresses) as draft:
        draft.write_text(addresses.model_dump_json(), encoding="utf-8")
    try:
        yield addresses
    finally:
        remove(workspace.addresses)


def api_url(endpoint: Endpoint) -> str:
    return f"{endpoint.url}/api"


def client_environment(api: str) -> dict[str, str]:
    """For every process that talks to Prefect, which reads its variables once, when it is imported."""
    unproxied = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), LOOPBACK]))
    return {
        "PREFECT_API_URL": api,
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        "PREFECT_FLOWS_HEARTBEAT_FREQUENCY": "30",
        "DO_NOT_TRACK": "1",
        "no_proxy": unproxied,
    }


def password() -> str | None:
    """What the workspace's Prefect server asks of its clients, as USER:PASSWORD."""
    return os.environ.get("PREFECT_API_AUTH_STRING") or None


@contextmanager
def prefect_server(workspace: Workspace, endpoint: Endpoint, *, temporary: bool) -> Iterator[Service]:
    """Start the workspace's Prefect server. A temporary one has no UI and schedules nothing.

    The block runs while the server starts, and must call `wait_for_prefect` before it lets go of the "prefect" lock.
    """
    database = workspace.prefect / "prefect.db"
    if not (workspace.prefect / "created").exists():  # Its first migration was cut short, if it began at all.
        for part in workspace.prefect.glob("prefect.db*"):
            part.unlink()
    environment = client_environment(api_url(endpoint)) | {
        "PREFECT_HOME": str(workspace.prefect),
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{database}",
        # By default any web page may call the server, and so start runs.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": f"{endpoint.url},http://localhost:{endpoint.port}",
        # Leases kept in memory are lost in a restart, which leaves a deployment's only slot taken for good.
        "PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
        # Polling alone makes 35,000 runs a year.
        "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
        "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": f"P{FLOW_RUN_DAYS}D",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_UI_STATIC_DIRECTORY": str(workspace.prefect_ui),
        "PREFECT_UI_API_URL": "/api",  # So that the UI works under any name of the host, and through a tunnel.
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT__SERVER_EPHEMERAL": "1" if temporary else "",
    }
    if secret := password():
        environment["PREFECT_SERVER_API_AUTH_STRING"] = secret
    command = ["uvicorn", "--factory", "prefect.server.api.server:create_app", *_listening(endpoint)]
    command += ["--log-level", "warning", "--timeout-graceful-shutdown", "2"]
    log = workspace.logs / "prefect.log"
    with Service("Prefect server", command, environment, log, f"{api_url(endpoint)}/health") as server:
        yield server


def wait_for_prefect(workspace: Workspace, server: Service) -> None:
    server.wait_until_ready()
    (workspace.prefect / "created").touch()


def mlflow_server(workspace: Workspace, store_uri: str, endpoint: Endpoint) -> Service:
    command = ["mlflow", "server", "--backend-store-uri", store_uri, *_listening(endpoint)]
    command += ["--no-serve-artifacts", "--default-artifact-root", workspace.artifacts.as_uri()]
    # More workers and the job runner take six times the memory, and a UI needs neither.
    command += ["--workers", "1", "--uvicorn-opts", "--log-level warning"]
    environment = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
    if endpoint.host != LOOPBACK:
        # MLflow refuses even its own UI's requests, unless it is told each name that it goes by.
        hosts = [f"{name}:{endpoint.port}" for name in _own_names()]
        usual = {
            "MLFLOW_SERVER_ALLOWED_HOSTS": ",".join([endpoint.url.removeprefix("http://"), *hosts]),
            "MLFLOW_SERVER_CORS_ALLOWED_ORIGINS": ",".join([endpoint.url, *(f"http://{host}" for host in hosts)]),
        }
        environment |= {name: os.environ.get(name) or value for name, value in usual.items()}
    return Service("MLflow UI", command, environment, workspace.logs / "mlflow.log", f"{endpoint.url}/health")


def worker(workspace: Workspace, pool: str) -> Service:
    """It talks to the server that this process does."""
    command = ["prefect", "worker", "start", "--pool", pool, "--type", "process", "--install-policy", "never"]
    return Service("worker", command, {"PREFECT_WORKER_QUERY_SECONDS": "3"}, workspace.logs / "worker.log")


def _listening(endpoint: Endpoint) -> list[str]:
    return ["--host", endpoint.host, "--port", str(endpoint.port)]


def _own_names() -> list[str]:
    cards = psutil.net_if_addrs().values()
    addresses = [found.address for card in cards for found in card if found.family == socket.AF_INET]
    return ["localhost", socket.gethostname(), *addresses]
