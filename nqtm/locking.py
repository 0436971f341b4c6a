"""Locks between processes. They are the operating system's, so they die with their holder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from nqtm.progress import progress


@contextmanager
def locked(path: Path, what: str) -> Iterator[None]:
    """Hold the lock at `path`, waiting for it if need be. A thread that holds it may take it again."""
    lock = FileLock(path, is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        with progress(f"Waiting for another nqtm to finish with {what}"):
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def is_locked(path: Path) -> bool:
    if not path.exists():
        return False
    try:
        with FileLock(path, blocking=False):
            return False
    except Timeout:
        return True
