"""Starting and ending a process quickly."""

import atexit
import gc


def collect_garbage_less() -> None:
    """A third of the time that Prefect, MLflow and torch take to load goes on looking for garbage that is not there."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
