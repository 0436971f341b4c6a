"""Empty databases for Prefect and MLflow, which a new workspace starts from.

Each program would else build its own by some hundred migrations, which takes longer than a small training. A newer
release of it upgrades these as it does any older database. `python -m nqtm.workspace.databases` makes them anew, after
which pyproject.toml must ask for at least the releases that made them.
"""

import lzma
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from nqtm.base.files import replacing

Program = Literal["prefect", "mlflow"]

CHECKED_BY = "nqtm_checked_by"  # Our own table, of the release that last brought the schema up to date.


def write_empty_database(program: Program, path: Path) -> None:
    with replacing(path) as draft:
        draft.write_bytes(lzma.decompress(_packed(program).read_bytes()))


def note_check(database: Path, release: str) -> None:
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        connection.execute(f"CREATE TABLE IF NOT EXISTS {CHECKED_BY} (version TEXT)")
        connection.execute(f"DELETE FROM {CHECKED_BY}")
        connection.execute(f"INSERT INTO {CHECKED_BY} VALUES (?)", [release])


def build_database(program: Program, folder: Path) -> Path:
    """By the installed program's own command."""
    database = folder / f"{program}.db"
    command = {
        "prefect": ["server", "database", "upgrade", "--yes"],
        "mlflow": ["db", "upgrade", f"sqlite:///{database}"],
    }
    environment = {"PREFECT_HOME": str(folder), "DO_NOT_TRACK": "1", "PATH": os.environ["PATH"]}
    subprocess.run([sys.executable, "-m", program, *command[program]], env=environment, check=True, capture_output=True)
    if program == "mlflow":
        note_check(database, version(program))
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("VACUUM")
    return database


def _packed(program: Program) -> Path:
    return Path(__file__).with_name(f"empty-{program}.db.xz")


if __name__ == "__main__":
    for name in ("prefect", "mlflow"):
        with TemporaryDirectory() as scratch:
            _packed(name).write_bytes(lzma.compress(build_database(name, Path(scratch)).read_bytes()))
