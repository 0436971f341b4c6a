"""What the methods of `Project` return: records, and lists of them, which show as tables in a notebook."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, TypeVar

from pydantic import BaseModel

from nqtm.base.markup import html_table

Item = TypeVar("Item")

_LISTED = 10


class Record(BaseModel, defer_build=True):
    """Its checks are built on first use, since a command uses few of the records that it imports."""

    def _repr_html_(self) -> str:
        return html_table(type(self).__name__, [], ((name, _brief(value)) for name, value in self if _brief(value)))


class Records(list[Item]):
    def _repr_html_(self) -> str:
        return records_html("" if self else "None", self)


def records_html(caption: str, records: Iterable[Any]) -> str:
    """A row for each record, and a column for each field."""
    rows = [vars(record) for record in records]
    header = [name.replace("_", " ").capitalize() for name in next(iter(rows), {})]
    return html_table(caption, header, (map(_brief, row.values()) for row in rows))


def _brief(value: object) -> str:
    if isinstance(value, BaseModel | Mapping):
        return ", ".join(f"{name}: {shown}" for name, part in dict(value).items() if (shown := _brief(part)))
    if isinstance(value, list | tuple):
        parts = [*map(_brief, value[:_LISTED]), *(["…"] if value[_LISTED:] else [])]
        return (" | " if any(part.count(" ") > 2 for part in parts) else ", ").join(parts)
    if isinstance(value, datetime):
        return f"{value:%F %R}"
    return f"{value:.3f}" if isinstance(value, float) else "" if value is None else str(value)
