from datetime import UTC, datetime, timedelta

import pytest
from prefect import flow, get_client
from prefect.flow_engine import run_flow
from prefect.states import AwaitingConcurrencySlot, Late, Scheduled

from nqtm.flows.context import (
    cancel_missed_runs,
    is_scheduled,
    real_options,
    real_settings,
    real_sources,
    real_workspace,
)
from nqtm.sources.urls import hiding_tokens, redact
from nqtm.workspace import Workspace


def test_a_token_is_no_parameter_and_still_reaches_the_fetch(tmp_path):
    *feeds, reference = (f"http://localhost/{path}" for path in ("a?token=s3cr3t", "a?token=other", "b?key=s3cr3t"))
    with hiding_tokens([*feeds, reference]):
        assert "s3cr3t" not in redact(feeds[0]) == redact(feeds[1])
        assert real_sources(["one.csv", *map(redact, feeds)]) == ["one.csv", *feeds]
        assert real_settings(Workspace(tmp_path), reference=redact(reference)).reference == reference
    assert real_sources("one.csv") == ["one.csv"]


def test_what_is_pasted_into_the_form_is_trimmed(tmp_path):
    (odd := tmp_path / "ends in a space ").touch()
    assert real_sources(" a.csv \r\nb.csv\n\n") == real_sources(["a.csv\n", "", "b.csv"]) == ["a.csv", "b.csv"]
    assert real_sources(str(odd)) == [str(odd)] and real_sources("\n") == []
    assert real_workspace(f"{tmp_path}\n").root == tmp_path
    options = {"reference": "wiki\n", "sheet": "Data ", "seed": 1}
    assert real_options(options) == options | {"reference": "wiki"}


@pytest.mark.servers
def test_the_first_of_the_missed_runs_takes_the_place_of_the_others(in_process):
    @flow
    def probe(topics=None):
        cancel_missed_runs()
        return is_scheduled()

    with get_client(sync_client=True) as client:
        deployment = client.create_deployment(client.create_flow(probe), "missed")

        def due(hours_ago, state=Scheduled, tags=("auto-scheduled",), **parameters):
            moment = state(scheduled_time=datetime.now(UTC) - timedelta(hours=hours_ago))
            return client.create_flow_run_from_deployment(deployment, state=moment, tags=tags, parameters=parameters)

        def states(*runs):
            return {client.read_flow_run(run.id).state_name for run in runs}

        by_hand, first, missed = due(5, tags=[]), due(4), [due(3), due(2, Late), due(1, AwaitingConcurrencySlot)]
        others = [due(-1), due(1, tags=[]), due(1, topics=5)]
        assert run_flow(probe, flow_run=by_hand) is False and "Cancelled" not in states(first, *missed)
        assert run_flow(probe, flow_run=first) is True and states(*missed) == {"Cancelled"}
        assert states(*others) <= {"Scheduled", "Late"}
