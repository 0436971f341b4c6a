import json
import re
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from nqtm import InputError
from nqtm.base.options import ReadOptions
from nqtm.flows.pipeline import backfill
from nqtm.retraining.window import step_ends
from nqtm.store.headlines import Store


def test_steps_skip_gaps_and_end_on_their_newest_headline():
    dates = pl.Series("published", [datetime(2025, 3, day, 12, tzinfo=UTC) for day in (25, 3, 9, 10, 4)])
    assert [end.day for end in step_ends(dates, timedelta(days=7))] == [9, 10, 25]


@pytest.mark.servers
def test_a_backfill_gives_history_and_goes_on_where_it_stopped(new_workspace, in_process, news, call):
    def replay(file, **flags):
        return backfill([str(file)], str(new_workspace.root), timedelta(days=21), flags, ReadOptions())

    steps = replay(news["early"], topics=13, window_days=21)
    assert [(f"{step.until:%F}", step.status) for step in steps] == [
        ("2025-03-23", "promoted"),
        ("2025-04-06", "promoted"),
    ]
    assert all(step.headlines < 2000 for step in steps)
    with pytest.raises(InputError, match="already saw the newest headline"):
        replay(news["early"])
    printed = call("backfill", news["late"], "--every", "21d", "--json")
    (last,) = json.loads(printed.stdout)
    assert (last["version"], last["metrics"]["topics"]) == (3, 13)
    assert re.findall(r"^Steps replayed: (\d) of 1", printed.stderr, re.MULTILINE) == ["0", "1"]

    assignments = pl.read_parquet(new_workspace.assignments)
    assert len(assignments) == Store(new_workspace).scan().collect().height and set(assignments["version"]) == {1, 2, 3}
    trends = call.json("trends")
    assert len(trends["periods"]) == 6 and trends["new"][0]["id"] in last["new_topics"]
