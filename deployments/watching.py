"""Watching the Prefect server of a command that runs a flow. Left alone, its client retries for many minutes."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import httpx

from nqtm.deployments.service import Service
from nqtm.sources.urls import redact

PATIENCE_SECONDS = 45  # More than `nqtm up` takes to start it again, and less than one request is retried for.
LOOK_SECONDS = 1


@contextmanager
def reviving(server: Service) -> Iterator[None]:
    """Start a server of our own again if it dies within the block."""

    def look() -> None:
        if not server.running:
            server.revive()

    with _repeating(look):
        yield


@contextmanager
def watching(api: str, give_up: Callable[[str], object]) -> Iterator[None]:
    """Call `give_up`, from another thread, if a server that has answered stays away."""
    answered: float | None = None  # It stays None where only Prefect's client has the certificate or the proxy.

    def look() -> None:
        nonlocal answered
        try:
            if not client.get(f"{api.rstrip('/')}/health").is_server_error:
                answered = time.monotonic()
        except httpx.ReadTimeout:  # It is busy, and there.
            answered = time.monotonic()
        except httpx.HTTPError:
            pass
        if answered and time.monotonic() - answered > PATIENCE_SECONDS:
            give_up(f"The Prefect server at {redact(api)} has stopped. Run this again: it goes on from where it was.")

    with httpx.Client() as client, _repeating(look):
        yield


@contextmanager
def _repeating(look: Callable[[], None]) -> Iterator[None]:
    ended = threading.Event()

    def repeat() -> None:
        look()
        while not ended.wait(LOOK_SECONDS):
            look()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
