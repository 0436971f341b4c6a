"""How long ingesting takes, and in how much memory: 422k headlines, then 1,000 more into a store of over 4 million.

python benchmarks/ingest.py
"""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta
from multiprocessing import get_context
from pathlib import Path

import polars as pl
from corpora import UCI_422K

from nqtm.store.ingest import ingest
from nqtm.workspace import Workspace

COPIES = 10


def timed_ingest(workspace: Path, source: Path) -> str:
    start = time.perf_counter()
    result = ingest(Workspace(workspace), [str(source)])
    seconds = time.perf_counter() - start
    status = Path("/proc/self/status")
    if status.exists():  # On Linux, getrusage would report the parent's peak.
        peak = int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return f"{result.added:,} | {result.total:,} | {seconds:.2f} | {peak:.0f}"


def measure(name: str, workspace: Path, source: Path) -> None:
    """In a process of its own, so that the peak of memory is this ingest's."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
        print(f"| {name} | {process.submit(timed_ingest, workspace, source).result()} |", flush=True)


def main(folder: Path) -> None:
    corpus = UCI_422K.path
    rows = pl.read_parquet(corpus)
    print("| Ingest | Added | Then stored | Seconds | Peak MB |\n|---|--:|--:|--:|--:|")
    measure("Parquet", folder / "large", corpus)
    rows.write_csv(folder / "iso.csv")
    measure("CSV, ISO 8601 times", folder / "iso", folder / "iso.csv")
    rows.write_csv(folder / "rfc.csv", datetime_format="%a, %d %b %Y %T GMT")
    measure("CSV, RFC 822 times", folder / "rfc", folder / "rfc.csv")
    measure("The same file again", folder / "rfc", folder / "rfc.csv")

    def earlier(years: int) -> pl.DataFrame:
        return rows.select("headline", pl.col("published") - timedelta(days=365 * years))

    for copy in range(1, COPIES):
        earlier(copy).write_parquet(folder / f"{copy}.parquet")
        ingest(Workspace(folder / "large"), [str(folder / f"{copy}.parquet")])
    earlier(COPIES).head(1000).write_csv(folder / "more.csv")
    measure("CSV, into a large store", folder / "large", folder / "more.csv")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
