"""The report's size and the time to make it, for the UCI News Aggregator's 422k headlines and 100 topics.

`python benchmarks/report.py WORKSPACE` measures a workspace that has a model already.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from corpora import UCI_422K
from tables import print_table


def command(workspace: Path, *arguments: object) -> float:
    start = perf_counter()
    program = Path(sys.executable).with_name("nqtm")
    subprocess.run([program, *map(str, arguments), "--workspace", workspace], check=True, stdout=subprocess.DEVNULL)
    return perf_counter() - start


def rows(workspace: Path, output: Path):
    for work, arguments in {
        "the first `nqtm report`, which also finds past weeks' stories": ["report", "--output", output],
        "a later one": ["report", "--output", output],
        "`nqtm versions`, which is nearly all start-up": ["versions"],
    }.items():
        seconds = command(workspace, *arguments)
        yield work, f"{seconds:.0f} s", f"{output.stat().st_size / 1e6:.1f} MB" * ("report" in arguments)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        workspace = Path(sys.argv[1]) if sys.argv[1:] else Path(scratch) / "workspace"
        if not sys.argv[1:]:
            command(workspace, "run", UCI_422K.path, "--topics", 100)
        print_table("The report", ["Work", "Time", "Size"], rows(workspace, Path(scratch) / "report.html"))
