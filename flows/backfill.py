"""Replaying an archive as if it had arrived bit by bit."""

from datetime import datetime, timedelta
from typing import Any

import polars as pl
from prefect import flow

from nqtm.errors import InputError
from nqtm.flows.outcome import Outcome
from nqtm.flows.retraining import retrain
from nqtm.flows.tokens import real_settings, real_sources
from nqtm.journal import journalled
from nqtm.progress import progress
from nqtm.sources.options import ReadOptions
from nqtm.store.headlines import Store
from nqtm.tasks.ingest import ingest, require_headlines
from nqtm.tasks.plan import replayed_until
from nqtm.workspace import Workspace


@flow(name="nqtm-backfill", persist_result=False)
def backfill(
    sources: list[str], workspace: str, every: timedelta, flags: dict[str, Any], options: ReadOptions
) -> list[tuple[datetime, Outcome]]:
    """Retrain at each step through the store's dates. Run again, it goes on after the last step that was made."""
    home = Workspace.find(workspace)
    outcomes = []
    with journalled(home, "pipeline") as conclude:
        settings = real_settings(home, **flags)
        ingested = ingest(home, settings, real_sources(sources), options)
        dates = Store(home).scan().select(pl.col("published").drop_nulls()).collect().to_series()
        if dates.is_empty():
            require_headlines(ingested.total, ingested)
            raise InputError("No headline has a date, so there is nothing to replay: give --date-column.")
        done = replayed_until(home, settings)
        ends = [end for end in step_ends(dates, every) if done is None or end > done]
        if not ends:
            raise InputError("The last run already saw the newest headline: replay in another --workspace.")
        with progress("Backfill", len(ends)) as advance:
            for end in ends:
                outcome = retrain(home, settings, ingested, fresh=False, may_wait=end != ends[-1], until=end)
                outcomes.append((end, outcome))
                advance(1)
        conclude(" ".join(outcome.news()))
    return outcomes


def step_ends(dates: pl.Series, every: timedelta) -> list[datetime]:
    """The newest date in each step that has any. Steps count from the first date's midnight, in UTC."""
    date = pl.col(dates.name)
    step = (date - date.min().dt.truncate("1d")).dt.total_seconds() // int(every.total_seconds())
    return dates.to_frame().group_by(step.alias("step")).agg(date.max()).sort("step")[dates.name].to_list()
