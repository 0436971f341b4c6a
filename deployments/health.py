"""What a Prefect server says of a workspace's deployments and their workers. Import it after `use_api`."""

from datetime import datetime

from prefect import get_client
from prefect.client.schemas.objects import FlowRun, WorkerStatus
from prefect.client.schemas.sorting import FlowRunSort
from pydantic import BaseModel

from nqtm.deployments.apply import first_runs, planned, read_deployment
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
            coming = first_runs(client, deployment, ["SCHEDULED"], FlowRunSort.EXPECTED_START_TIME_ASC, 1)
            last = first_runs(client, deployment, ["COMPLETED", "FAILED", "CRASHED"], FlowRunSort.END_TIME_DESC, 1)
            found[plan.kind] = Deployed(
                name=plan.address,
                pool=pool,
                workers=sum(worker.status == WorkerStatus.ONLINE for worker in client.read_workers_for_work_pool(pool)),
                next_run=coming[0].expected_start_time if coming else None,
                last_fault=_fault(last[0]) if last else None,
            )
    return found


def _fault(run: FlowRun) -> Entry | None:
    if run.state is None or run.state.is_completed():
        return None
    started, ended = run.start_time or run.state.timestamp, run.state.timestamp
    return Entry(state="failed", started=started, ended=ended, message=run.state.message or "")
