"""What a Prefect server says of a workspace's deployments and their workers. Import it after `use_api`."""

from datetime import datetime

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun, WorkerStatus
from prefect.client.schemas.sorting import FlowRunSort
from pydantic import BaseModel

from nqtm.deployments.apply import planned, read_deployment
from nqtm.journal import Entry, Kind
from nqtm.settings import Settings
from nqtm.workspace import Workspace


class Deployed(BaseModel, frozen=True):
    name: str
    pool: str
    workers: int  # Those that are online.
    next_run: datetime | None
    last_fault: Entry | None  # Its last run, if that failed or crashed.


def read_deployed(workspace: Workspace, settings: Settings) -> dict[Kind, Deployed]:
    found = {}
    with get_client(sync_client=True) as client:
        for plan in planned(settings):
            deployment = read_deployment(client, plan)
            if deployment is None or deployment.parameters.get("workspace") != str(workspace.root):
                continue
            pool = str(deployment.work_pool_name)
            coming = _first(client, deployment.id, ["SCHEDULED"], FlowRunSort.EXPECTED_START_TIME_ASC)
            last = _first(client, deployment.id, ["COMPLETED", "FAILED", "CRASHED"], FlowRunSort.END_TIME_DESC)
            found[plan.kind] = Deployed(
                name=plan.address,
                pool=pool,
                workers=sum(worker.status == WorkerStatus.ONLINE for worker in client.read_workers_for_work_pool(pool)),
                next_run=coming and coming.expected_start_time,
                last_fault=last and _fault(last),
            )
    return found


def _first(client: SyncPrefectClient, deployment: object, states: list[str], order: FlowRunSort) -> FlowRun | None:
    wanted = FlowRunFilter.model_validate(
        {"deployment_id": {"any_": [deployment]}, "state": {"type": {"any_": states}}}
    )
    return next(iter(client.read_flow_runs(flow_run_filter=wanted, sort=order, limit=1)), None)


def _fault(run: FlowRun) -> Entry | None:
    if run.state is None or run.state.is_completed():
        return None
    started, ended = run.start_time or run.state.timestamp, run.state.timestamp
    return Entry(state="failed", started=started, ended=ended, message=run.state.message or "")
