"""How much room a workspace takes, and how much is left."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nqtm.errors import ServiceError

# Less than a run's first files need. A write that failed has often given back what it took.
NEARLY_NONE = 50 * 2**20


def bytes_in(path: Path) -> int:
    """Of a file or a folder, which others may be changing."""
    total = 0
    for file in (path, *(Path(folder, name) for folder, _, names in os.walk(path) for name in names)):
        with suppress(OSError):
            total += 0 if file.is_dir() else file.lstat().st_size
    return total


def free_bytes(path: Path) -> int:
    return shutil.disk_usage(next(folder for folder in (path, *path.parents) if folder.exists())).free


def in_words(n_bytes: int) -> str:
    return f"{n_bytes / 1e9:.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.1f} MB"


@contextmanager
def naming_a_full_disk(workspace: Path) -> Iterator[None]:
    """SQLite, Polars and each server fail in their own words when the disk is full, and few of those name it."""
    try:
        yield
    except Exception as error:
        if (free := free_bytes(workspace)) > NEARLY_NONE:
            raise
        raise ServiceError(
            f"The disk that holds {workspace} is full ({in_words(free)} free): "
            "make room, as with `nqtm gc --all-caches`, and run this again."
        ) from error
