import pytest

from nqtm import InputError, Project
from nqtm.deployments.apply import SILENCE, prefect_yaml
from nqtm.deployments.crons import check_schedules
from nqtm.workspace.settings import Settings


@pytest.mark.parametrize(
    ("name", "value"),
    [("retrain", "0 6 15W * *"), ("poll", "R * * * *"), ("timezone", "posix/Europe/Berlin"), ("timezone", "localtime")],
)
def test_what_prefect_refuses_is_refused(name, value):
    check_schedules(settings := Settings(timezone="Europe/Berlin", gc="off"))
    with pytest.raises(InputError, match=f"`{name}` is .* Prefect refuses"):
        check_schedules(settings.model_copy(update={name: value}))


def test_and_is_not_saved(tmp_path):
    with pytest.raises(InputError, match="Prefect refuses"):
        Project(tmp_path / "workspace").schedule(retrain="R * * * *")
    assert not list(tmp_path.iterdir())


def test_any_worker_beats_well_within_the_watchdogs_patience():
    for deployment in prefect_yaml()["deployments"]:
        seconds = int(deployment["work_pool"]["job_variables"]["env"]["PREFECT_FLOWS_HEARTBEAT_FREQUENCY"])
        assert 3 * seconds <= SILENCE.total_seconds()
