"""Progress of long work. The library reports it here, and stays silent unless a caller asks to see it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar

Advance = Callable[[float], None]
Display = Callable[[str, float | None], AbstractContextManager[Advance]]

_displays: ContextVar[tuple[Display, ...]] = ContextVar("displays", default=())


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Advance]:
    """Announce a piece of work, and yield a function to call with each amount of it that gets done."""
    with ExitStack() as stack:
        shown = [stack.enter_context(display(description, total)) for display in _displays.get()]

        def advance(amount: float) -> None:
            for advance_one in shown:
                advance_one(amount)

        yield advance


@contextmanager
def showing_progress(display: Display) -> Iterator[None]:
    """Send all progress within the block to `display`, and to any that shows it already."""
    token = _displays.set((*_displays.get(), display))
    try:
        yield
    finally:
        _displays.reset(token)
