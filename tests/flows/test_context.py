from datetime import UTC, datetime, timedelta

import pytest
from prefect import flow, get_client
from prefect.flow_engine import run_flow
from prefect.states import Scheduled

from nqtm.flows.context import is_overtaken, is_scheduled
from nqtm.flows.tokens import hiding_tokens, real_settings, real_sources
from nqtm.sources.urls import redact
from nqtm.workspace import Workspace


def test_a_token_is_no_parameter_and_still_reaches_the_fetch(tmp_path):
    *feeds, reference = (f"http://localhost/{path}" for path in ("a?token=s3cr3t", "a?token=other", "b?key=s3cr3t"))
    with hiding_tokens([*feeds, reference]):
        assert "s3cr3t" not in redact(feeds[0]) == redact(feeds[1])
        assert real_sources(["one.csv", *map(redact, feeds)]) == ["one.csv", *feeds]
        assert real_settings(Workspace(tmp_path), reference=redact(reference)).reference == reference
    assert real_sources("one.csv") == ["one.csv"]


@pytest.mark.servers
def test_of_the_missed_runs_only_the_last_works(in_process):
    @flow
    def probe():
        return is_scheduled(), is_overtaken()

    with get_client(sync_client=True) as client:
        deployment = client.create_deployment(client.create_flow(probe), "missed")
        runs = [
            client.create_flow_run_from_deployment(
                deployment, state=Scheduled(scheduled_time=datetime.now(UTC) - timedelta(hours=hours)), tags=tags
            )
            for hours, tags in [(3, []), (2, ["auto-scheduled"]), (1, ["auto-scheduled"]), (-1, ["auto-scheduled"])]
        ]
    assert [run_flow(probe, flow_run=run) for run in runs[:3]] == [(False, False), (True, True), (True, False)]
