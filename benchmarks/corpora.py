"""The labelled corpora of the benchmarks, read from the folder that NQTM_DATA names."""

import os
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path

import polars as pl


@dataclass(frozen=True)
class Case:
    """`week` picks seven days of the large corpus."""

    title: str
    n_topics: int
    file: str
    text: str = "text"
    label: str = "label"
    week: date | None = None

    @property
    def path(self):
        return data() / self.file

    @cache  # noqa: B019 (the cases live as long as the process)
    def read(self):
        """The texts and their labels."""
        table = pl.read_csv(self.path) if self.path.suffix == ".csv" else pl.read_parquet(self.path)
        if self.week:
            days = (pl.col("published").dt.date() - self.week).dt.total_days()
            table = table.filter(days.is_between(0, 6))
        return table[self.text], table[self.label].cast(pl.String)


UCI_422K = Case("UCI 422k", 50, "headlines/uci_422k.parquet", "headline", "category")
TUNED_ON = {
    "stackoverflow": Case("StackOverflow", 20, "benchmarks/stackoverflow.csv"),
    "tagmynews": Case("TagMyNews", 20, "benchmarks/tagmynews.csv"),
    "snippets": Case("Snippets", 20, "benchmarks/snippets.csv"),
    "googlenews": Case("GoogleNews", 150, "benchmarks/googlenews.csv"),
    "uci_18k": Case("UCI 18k", 50, "headlines/uci_18k.csv", "headline", "category"),
}
# No setting was chosen on this one.
HELD_OUT = {"uci_week": Case("UCI week", 100, UCI_422K.file, "headline", "story", date(2014, 8, 25))}
CASES = TUNED_ON | HELD_OUT


def data():
    folder = os.environ.get("NQTM_DATA")
    if not folder or not Path(folder).is_dir():
        raise SystemExit("Set NQTM_DATA to the folder of public corpora; docs/benchmarks.md lists them.")
    return Path(folder)
