"""Printing. Users' text is shown as typed: never as markup, and never as commands to the terminal."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from nqtm.progress import Advance

# Control characters, and the marks that reorder the rest of a line.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

_out = Console(markup=False, highlight=False, emoji=False)
_err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text)


def say(line: str = "", style: str | None = None) -> None:
    """Print a line of the result on standard output."""
    _out.print(printable(line), style=style, soft_wrap=True)


def note(line: str, style: str | None = None) -> None:
    """Print a line about the work on standard error."""
    _err.print(printable(line), style=style, soft_wrap=True)


def give_up(message: str) -> NoReturn:
    """End at once, from any thread, and wait for no clean-up. A run is safe against a kill, and so against this."""
    try:
        _err.show_cursor()
        note(f"nqtm: {message}", style="red")
    finally:  # Standard error may be a closed pipe, or a file on a full disk.
        os._exit(1)


def print_json(value: Any) -> None:
    json.dump(value, sys.stdout, allow_nan=False, default=lambda moment: moment.isoformat())
    print()


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, with the columns of numbers to the right. Only a terminal gets wrapped lines."""
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for position, title in enumerate(header):
        numeric = any(isinstance(row[position], int | float) for row in rows)
        table.add_column(printable(title), justify="right" if numeric else "left", overflow="fold", no_wrap=numeric)
    for row in rows:
        table.add_row(*map(_cell, row))
    if _out.is_terminal:
        _out.print(table)
    else:
        for line in _out.render_lines(table, _out.options.update_width(10_000), pad=False):
            print("".join(segment.text for segment in line).rstrip())


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return "" if value is None else printable(str(value))


@contextmanager
def progress_bar(description: str, total: float | None) -> Iterator[Advance]:
    """A bar on standard error that leaves no trace, and shows only on a terminal."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=_err, transient=True, disable=not _err.is_terminal, redirect_stdout=False) as bars:
        bar = bars.add_task(printable(description), total=total)
        yield lambda amount: bars.advance(bar, amount)
