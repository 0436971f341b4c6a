"""How long ingesting takes, and in how much memory: 422k headlines, then 1,000 more into a store of over 4 million.

python benchmarks/ingest.py [PYTHON]

With another installation's Python, such as an earlier release's, it times the two in turn and gives the ratio.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import polars as pl

from nqtm.store.ingest import ingest
from nqtm.workspace import Workspace

COPIES = 10
ROUNDS = 3


def timed_ingest(workspace: Path, source: Path) -> dict[str, float]:
    start, used = time.perf_counter(), time.process_time()
    result = ingest(Workspace(workspace), [str(source)])
    seconds, cpu = time.perf_counter() - start, time.process_time() - used
    status = Path("/proc/self/status")
    if status.exists():  # On Linux, getrusage would report the parent's peak.
        peak = int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return {"added": result.added, "total": result.total, "seconds": seconds, "cpu": cpu, "peak": peak}


def run(python: str, workspace: Path, source: Path) -> dict[str, float]:
    """In a process of its own, so that the peak of memory is this ingest's, and nqtm is that Python's."""
    command = [python, "-I", __file__, "--one", str(workspace), str(source)]
    return dict(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))


def measure(name: str, workspace: Path, source: Path) -> None:
    line = "| {} | {added:,} | {total:,} | {seconds:.2f} | {peak:.0f} |"
    print(line.format(name, **run(sys.executable, workspace, source)), flush=True)


def write_files(folder: Path) -> dict[str, Path]:
    from corpora import UCI_422K  # The other installation may lack what this imports.

    rows = pl.read_parquet(UCI_422K.path)
    rows.write_csv(folder / "iso.csv")
    rows.write_csv(folder / "rfc.csv", datetime_format="%a, %d %b %Y %T GMT")
    return {
        "Parquet": UCI_422K.path,
        "CSV, ISO 8601 times": folder / "iso.csv",
        "CSV, RFC 822 times": folder / "rfc.csv",
    }


def compare(folder: Path, other: str) -> None:
    """The best of a few rounds each, since other work on the machine only ever adds time."""
    print("| Ingest | Seconds | The other's | Ratio | Ratio of CPU time |\n|---|--:|--:|--:|--:|")
    for name, source in write_files(folder).items():
        runs = [run(python, Path(tempfile.mkdtemp(dir=folder)), source) for python in [sys.executable, other] * ROUNDS]
        if len({result["added"] for result in runs}) > 1:
            sys.exit(f"The two installations added different numbers of rows from {name}.")
        ours, theirs = ({key: min(result[key] for result in runs[side::2]) for key in runs[0]} for side in (0, 1))
        figures = ours["seconds"], theirs["seconds"], ours["seconds"] / theirs["seconds"], ours["cpu"] / theirs["cpu"]
        print(f"| {name} | {' | '.join(f'{figure:.2f}' for figure in figures)} |", flush=True)


def main(folder: Path) -> None:
    files = write_files(folder)
    rows = pl.read_parquet(files["Parquet"])
    print("| Ingest | Added | Then stored | Seconds | Peak MB |\n|---|--:|--:|--:|--:|")
    for (name, source), workspace in zip(files.items(), ("large", "iso", "rfc"), strict=True):
        measure(name, folder / workspace, source)
    measure("The same file again", folder / "rfc", folder / "rfc.csv")

    def earlier(years: int) -> pl.DataFrame:
        return rows.select("headline", pl.col("published") - timedelta(days=365 * years))

    for copy in range(1, COPIES):
        earlier(copy).write_parquet(folder / f"{copy}.parquet")
        ingest(Workspace(folder / "large"), [str(folder / f"{copy}.parquet")])
    earlier(COPIES).head(1000).write_csv(folder / "more.csv")
    measure("CSV, into a large store", folder / "large", folder / "more.csv")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        print(json.dumps(timed_ingest(*map(Path, sys.argv[2:]))))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            compare(Path(scratch), sys.argv[1]) if sys.argv[1:] else main(Path(scratch))
