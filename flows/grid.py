"""Running a grid of cells, which `reproduce` and `sweep` both do: train what is missing, score all, log all."""

import math
import shutil
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure
from prefect import get_run_logger

from nqtm.errors import InputError, one_line
from nqtm.evaluation.experiments import figures
from nqtm.evaluation.experiments.cells import Cell
from nqtm.evaluation.experiments.results import Failure, Result, Results
from nqtm.evaluation.experiments.tables import Table
from nqtm.evaluation.parallel import usable_cores
from nqtm.markdown import escape
from nqtm.progress import progress
from nqtm.tasks import workers
from nqtm.tasks.caching import Product, caching_task, fingerprint, is_intact
from nqtm.tasks.cells import BASELINE_CODE, CELL_CODE, Stages
from nqtm.tasks.retries import latest_runs
from nqtm.tracking.connection import connect
from nqtm.tracking.grid import GridRun, log_files


@dataclass(frozen=True)
class Means:
    """What a grid may use. None of it changes a result."""

    jobs: int | None = None  # Processes on this machine; by default one for each core.
    scheduler: str | None = None
    minutes: float | None = None  # After which no more cells start.


def run_grid(stages: Stages, cells: Sequence[Cell], means: Means, name: str, key: str) -> Results:
    """Grids with the same `key` share their MLflow run."""
    scored_on = stages.scored_on()
    outcomes: dict[Cell, Result | Failure] = {}
    refusals: list[InputError] = []
    with connect(stages.workspace, stages.settings, create=True) as connection:
        run, status = GridRun(connection, name, key), "KILLED"
        try:
            with progress("Cells", len(cells)) as advance:
                for cell, trained in _train(stages, cells, means):
                    outcome = outcomes[cell] = _score(stages, cell, trained)
                    run.log(outcome, fingerprint(outcome.model_dump()), scored_on)
                    refusals += [trained] if isinstance(trained, InputError) else []
                    advance(1)
            status = "FAILED" if any(isinstance(outcome, Failure) for outcome in outcomes.values()) else "FINISHED"
        finally:
            run.end(status)
    if len(refusals) == len(cells):  # Then the input is at fault, and no cell in particular.
        raise refusals[0]
    ordered = [outcomes.get(cell, cell) for cell in cells]
    return Results(
        scored_on=scored_on,
        run_id=run.id,
        results=[outcome for outcome in ordered if isinstance(outcome, Result)],
        failed=[outcome for outcome in ordered if isinstance(outcome, Failure)],
        postponed=[outcome for outcome in ordered if isinstance(outcome, Cell)],
    )


def _train(stages: Stages, cells: Sequence[Cell], means: Means) -> Iterator[tuple[Cell, Product | Exception]]:
    """Each cell as it ends. Those that are cached come while the others train."""
    deadline = time.monotonic() + 60 * (math.inf if means.minutes is None else means.minutes)
    jobs, folders = {}, {}
    for cell in cells:
        jobs[cell], folders[cell] = stages.job(cell)
    ready = deque(cell for cell in cells if is_intact(folders[cell]))
    waiting = deque(cell for cell in cells if cell not in ready)
    running: dict[Cell, workers.Future] = {}
    if waiting and means.scheduler:
        place = workers.cluster(means.scheduler, stages.workspace, CELL_CODE + BASELINE_CODE)
    else:
        place = workers.processes(means.jobs or usable_cores())
    with place as pool:
        while ready or running or (waiting and time.monotonic() < deadline):
            ended = {cell: running.pop(cell) for cell in list(running) if running[cell].wrapped_future.done()}
            while waiting and time.monotonic() < deadline and len(running) < pool.slots():
                cell = waiting.popleft()
                running[cell] = pool.submit(caching_task(folders[cell], jobs[cell], cell.name))
            for cell, future in ended.items():
                yield cell, _outcome(future, folders[cell])
            if ready:
                cell = ready.popleft()
                yield cell, Product(folders[cell], caching_task(folders[cell], jobs[cell], cell.name)())
            elif not ended:
                time.sleep(0.1)


def _outcome(future: workers.Future, folder: Path) -> Product | Exception:
    try:
        digest = future.result()
    except Exception as error:
        return error
    latest_runs.append(future.task_run_id)
    return Product(folder, digest)


def _score(stages: Stages, cell: Cell, trained: Product | Exception) -> Result | Failure:
    try:
        if isinstance(trained, Exception):
            raise trained
        return stages.score(cell, trained)
    except Exception as error:
        get_run_logger().error("%s failed. %s", cell.name, one_line(error))
        return Failure(cell=cell, error=one_line(error))


def publish(
    stages: Stages,
    results: Results,
    tables: Sequence[Table],
    notes: Sequence[str],
    pictures: Mapping[str, Figure | None],
    output: Path,
) -> None:
    """Write a grid's page, its figures and its results into `output` and into its MLflow run."""
    with TemporaryDirectory() as scratch, connect(stages.workspace, stages.settings) as connection:
        folder = Path(scratch)
        page = [*map(escape, notes), *(table.markdown() for table in tables)]
        for name, figure in pictures.items():
            if figure:
                figures.save(figure, folder / f"{name}.png")
                page.append(f"![{name}]({name}.png)")
        (folder / "results.md").write_text("\n\n".join(part.strip() for part in page) + "\n", encoding="utf-8")
        (folder / "results.json").write_text(results.model_dump_json(), encoding="utf-8")
        output.mkdir(parents=True, exist_ok=True)
        for name in pictures:
            (output / f"{name}.png").unlink(missing_ok=True)  # Of another grid.
        for file in folder.iterdir():
            shutil.copyfile(file, output / file.name)
        log_files(connection, results.run_id, folder)
