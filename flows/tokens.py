"""Keeping the tokens in URLs out of a flow's parameters."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from nqtm.settings import Settings
from nqtm.sources.urls import redact
from nqtm.workspace import Workspace

_hidden: ContextVar[Sequence[str]] = ContextVar("hidden", default=())


@contextmanager
def hiding_tokens(urls: Sequence[str]) -> Iterator[None]:
    """Prefect stores a flow's parameters. Within the block, give it these redacted, and it can still `reveal` them."""
    token = _hidden.set(urls)
    try:
        yield
    finally:
        _hidden.reset(token)


def reveal(*parameters: str) -> list[str]:
    """Two feeds may differ in nothing but their tokens, so the order decides."""
    hidden, revealed = list(_hidden.get()), []
    for parameter in parameters:
        if found := next((url for url in hidden if redact(url) == parameter), None):
            hidden.remove(found)
        revealed.append(found or parameter)
    return revealed


def real_sources(parameter: list[str] | str | None) -> list[str]:
    return reveal(*([parameter] if isinstance(parameter, str) else parameter or []))


def real_settings(workspace: Workspace, **flags: Any) -> Settings:
    if flags.get("reference"):
        (flags["reference"],) = reveal(flags["reference"])
    return workspace.settings(**flags)
