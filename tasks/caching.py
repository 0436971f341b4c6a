"""Stages that write a folder, as Prefect tasks whose results last from run to run."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from prefect import Task, task
from prefect.filesystems import LocalFileSystem
from prefect.results import ResultStore
from prefect.serializers import JSONSerializer

from nqtm.files import content_hash, mark_used, replacing
from nqtm.progress import progress
from nqtm.tasks.retries import RETRIES, remember_run
from nqtm.tidying import CACHES
from nqtm.workspace import Workspace


@dataclass(frozen=True)
class Product:
    """A stage's output, and the hash of its content."""

    folder: Path
    digest: str


def fingerprint(*values: object) -> str:
    """A hash of JSON values; anything else counts by its text."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:32]


@cache
def code_hash(*modules: str) -> str:
    """A hash of the source of some of nqtm's modules and packages."""
    specs = {module: find_spec(f"nqtm.{module}") for module in modules}
    if missing := [module for module, spec in specs.items() if spec is None]:
        raise ModuleNotFoundError(f"A cache key names code that is not there: {', '.join(missing)}.")
    origins = [Path(str(spec.origin)) for spec in specs.values() if spec]
    return fingerprint([content_hash(path.parent if path.name == "__init__.py" else path) for path in origins])


def cached(workspace: Workspace, stage: str, key: Sequence[object], write: Callable[[Path], None]) -> Product:
    """Run `write` on a new folder as the task `stage`, unless a run with this `key` left its folder intact.

    The key holds the content hashes of the inputs, the settings that the stage reads, and the hash of its code.
    Prefect's default key holds the flow run, and so never hits in a later one.
    """
    folder = stage_folder(workspace, stage, key)
    return Product(folder, caching_task(folder, write, stage)())


def stage_folder(workspace: Workspace, stage: str, key: Sequence[object]) -> Path:
    assert stage in CACHES, "gc would never free it"
    return workspace.cache / stage / fingerprint(*key)


def caching_task(folder: Path, write: Callable[[Path], None], run_name: str) -> Task[[], str]:
    """The task behind `cached`, for a caller that sends it to another process. It returns the folder's hash."""
    stage = folder.parent.name
    if intact := is_intact(folder):
        mark_used(folder)

    def key(*context: object) -> str:
        remember_run()  # Here, since a hit never reaches the task's body.
        return f"{folder.name}.json"

    @task(
        name=stage,
        task_run_name=run_name,
        cache_key_fn=key,
        refresh_cache=not intact,
        persist_result=True,
        result_serializer="json",
        result_storage=folder.parent,
        **RETRIES,
    )
    def run() -> str:
        with progress(stage.capitalize()), replacing(folder) as draft:
            draft.mkdir()
            write(draft)
        return content_hash(folder)

    return run


def is_intact(folder: Path) -> bool:
    # A record that does not parse goes to the store's own serializer, which would be pickle.
    results = ResultStore(result_storage=LocalFileSystem(basepath=str(folder.parent)), serializer=JSONSerializer())
    try:
        return bool(results.read(f"{folder.name}.json").result == content_hash(folder))
    except Exception:  # A record names the code that decodes it, so a damaged one can fail in any way.
        return False
