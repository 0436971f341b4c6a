"""The report's size and the time to make it: `python benchmarks/report.py WORKSPACE`.

If the workspace has no model yet, one with 100 topics is trained on the UCI News Aggregator's 422k headlines.
"""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from corpora import UCI_422K

from nqtm.evaluation.report.page import Report
from nqtm.inference.edits import label
from nqtm.retraining.report import report_on
from nqtm.tracking.location import has_store
from nqtm.tracking.registry import open_registry
from nqtm.workspace import Workspace

REPEATS = 3


def command(workspace: Path, *arguments: object) -> float:
    start = perf_counter()
    program = Path(sys.executable).with_name("nqtm")
    subprocess.run([program, *map(str, arguments), "--workspace", workspace], check=True, stdout=subprocess.DEVNULL)
    return perf_counter() - start


def main(workspace: Path) -> None:
    if not has_store(Workspace.find(workspace)):
        command(workspace, "run", UCI_422K.path, "--topics", 100)
    with open_registry(home := Workspace.find(workspace), home.settings()) as registry:
        start = perf_counter()
        report = report_on(registry, registry.get())
        page = report.html()
        champion = perf_counter() - start

    subject, start = report.subject, perf_counter()
    labels = label(subject.predictor, subject.edits, subject.headlines["text"]).drop("typicality")
    Report(replace(subject, headlines=subject.headlines.with_columns(labels))).html()
    other = perf_counter() - start

    with TemporaryDirectory() as scratch:
        whole = min(command(workspace, "report", "--output", Path(scratch) / "report.html") for _ in range(REPEATS))
    floor = min(command(workspace, "versions") for _ in range(REPEATS))
    print(f"{len(subject.headlines):,} headlines, {len(report.topics)} topics: {len(page.encode()) / 1e6:.2f} MB\n")
    print("| Work | Seconds |\n|---|---|")
    print(f"| Making the champion's report | {champion:.1f} |")
    print(f"| Making another version's, which must assign every headline first | {other:.1f} |")
    print(f"| `nqtm report`, from start to end | {whole:.1f} |")
    print(f"| `nqtm versions`, which is nearly all start-up | {floor:.1f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
