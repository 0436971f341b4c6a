"""The time and memory of each stage of `nqtm run`, on 422k headlines and on some multiples of them.

python benchmarks/scale.py                  # 1 and 10 times
python benchmarks/scale.py 1 20

The added headlines are made up: each joins the start of a real one to the end of another of its story, and each copy
lies half a year before the last. Memory is the resident size of the command and its Prefect server together.
"""

import argparse
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import psutil
from corpora import UCI_422K
from tables import print_table

TOPICS = 50
LATER = 2_000  # Headlines that are held back for a retraining.
WHOLE, RETRAINING = "**the whole command**", "**a retraining, from that champion**"


def write_headlines(times: int, first: Path, later: Path) -> int:
    real = pl.read_parquet(UCI_422K.path).sort("published")
    words = pl.col("headline").str.split(" ")
    half = words.list.len() // 2
    real.tail(LATER).write_csv(later)
    with first.open("wb") as file:
        real.head(-LATER).write_csv(file)
        for copy in range(1, times):
            end = words.list.slice(half).list.join(" ").shuffle(copy).over("story")
            real.with_columns(
                headline=words.list.head(half).list.join(" ") + " " + end,
                published=pl.col("published") - timedelta(days=183 * copy),
            ).write_csv(file, include_header=False)
    return times * len(real) - LATER


def sampled_run(*arguments: object) -> pl.DataFrame:
    """When, and how many bytes the command and its children held."""
    samples = []
    with psutil.Popen([Path(sys.executable).with_name("nqtm"), "run", *map(str, arguments)], stdout=sys.stderr) as run:
        while run.poll() is None:
            with suppress(psutil.Error):
                held = sum(process.memory_info().rss for process in (run, *run.children(recursive=True)))
                samples.append((datetime.now(UTC).replace(tzinfo=None), held))
            time.sleep(0.1)
    if run.returncode:
        raise subprocess.CalledProcessError(run.returncode, run.args)
    return pl.DataFrame(samples, ["at", "bytes"], orient="row")


def stages(workspace: Path) -> list[tuple[str, datetime, datetime]]:
    with closing(sqlite3.connect(workspace / "prefect" / "prefect.db")) as database:
        rows = database.execute("SELECT name, start_time, end_time FROM task_run ORDER BY start_time").fetchall()
    return [(name, datetime.fromisoformat(start), datetime.fromisoformat(end)) for name, start, end in rows]


def cost(samples: pl.DataFrame, start: datetime, end: datetime) -> tuple[float, float]:
    """Seconds, and the peak in GB."""
    within = samples.filter(pl.col("at").is_between(start, end + timedelta(seconds=0.2)))
    return (end - start).total_seconds(), (within["bytes"].max() or 0) / 1e9


def measure(times: int) -> tuple[int, dict[str, tuple[float, float]], float]:
    with tempfile.TemporaryDirectory() as scratch:
        workspace, first, later = (Path(scratch, name) for name in ("workspace", "first.csv", "later.csv"))
        size = write_headlines(times, first, later)
        samples = sampled_run(first, "--topics", TOPICS, "--workspace", workspace)
        costs = {name: cost(samples, start, end) for name, start, end in stages(workspace)}
        costs[WHOLE] = cost(samples, samples["at"][0], samples["at"][-1])
        disk = sum(file.stat().st_size for file in workspace.rglob("*") if file.is_file())
        samples = sampled_run(later, "--workspace", workspace)
        costs[RETRAINING] = cost(samples, samples["at"][0], samples["at"][-1])
    return size, costs, disk / 1e9


def main(multiples: list[int]) -> None:
    sizes, costs, disks = zip(*map(measure, multiples), strict=True)
    shown = [name for name in costs[-1] if costs[-1][name][0] >= 1]
    print_table(
        f"`nqtm run` on a CSV file, K = {TOPICS}",
        ["Stage", *(f"{size:,} headlines: {unit}" for size in sizes for unit in ("s", "peak GB"))],
        [[name, *(f"{figure:.1f}" for found in costs for figure in found[name])] for name in shown],
    )
    for size, found, disk in zip(sizes, costs, disks, strict=True):
        ratio = found[WHOLE][0] / costs[0][WHOLE][0]
        print(f"{size:,} headlines: {ratio:.1f}× the time of {sizes[0]:,}, and a workspace of {disk:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("multiples", nargs="*", type=int, default=[1, 10])
    main(**vars(parser.parse_args()))
