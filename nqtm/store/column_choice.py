"""Which of a file's other columns the store keeps. Exports hold personal data, so by default only the harmless."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from nqtm.sources.cell_types import KINDS, LIST, typed
from nqtm.sources.column_names import same, words
from nqtm.sources.headlines import Batch
from nqtm.store.parts import OWN, stacked
from nqtm.store.results import ColumnChoice

ALL, NONE, AUTO = "all", "none", "auto"
MOST_VALUES = 250
_LONGEST_NUMBER = 10**8  # Longer ones that hardly repeat are telephone, card or account numbers.
_PERSON = "customer|client|user|member|patient|employee|contact|requester|reporter|account|card"
_PERSONAL_NAME = re.compile(
    rf"(^| )(e ?mail|(tele)?phone|telefon|tel|mobile|fax|address|street|ip|iban|ssn|passport|password|surname|username"
    rf"|(first|last|full) ?name|birth(day| ?date)?|dob|lat(itude)?|lon(gitude)?|lng|({_PERSON}) ?(name|id|no|number))"
    r"( (no|number|address|\d))?$"
)
_ADDRESS = r"[^@\s]@[^@\s]+\.\w|^\+\d[\d ()./-]{7,}$|^(\d{1,3}\.){3}\d{3}$"


@dataclass(frozen=True)
class Chosen:
    """`cells` has a row for each headline of the batches. Its columns and those `left_out` are named as stored."""

    cells: pl.DataFrame
    left_out: list[str]
    choices: list[ColumnChoice]


def choose_columns(batches: Sequence[Batch], keep: Sequence[str], known: dict[str, bool]) -> Chosen:
    """`known` has the names of earlier files' columns, with whether the rule kept each, and gains this file's.

    So "Region" joins "region", and a day's file that is too short to judge by keeps what the archive kept.
    """
    frames, words_given = [], {word.casefold() for word in keep}
    for batch in batches:
        commas = batch.reading.format == "CSV with semicolons"
        names = _known_names(batch.others.columns, known)
        own = [typed(column, commas).alias(OWN + name) for column, name in zip(batch.others, names, strict=True)]
        frames.append(pl.DataFrame([batch.headlines["id"], *(column for column in own if column.count())]).lazy())
        known |= {name: known.get(name, False) for name in names}
    cells, choices = stacked(frames).collect().drop("id"), []
    is_feed = all(batch.reading.is_feed for batch in batches)
    for column in cells:
        name = column.name.removeprefix(OWN)
        reason = None if is_feed else _against(name, column.alias("cell"), known[name])
        known[name] |= reason is None
        if ALL in words_given or any(name == word or same(name, word) for word in keep):
            reason = None
        elif NONE in words_given:
            reason = "not asked for"
        choices.append(ColumnChoice(name=name, type=KINDS[column.dtype], kept=reason is None, reason=reason))
    left_out = [OWN + choice.name for choice in choices if not choice.kept]
    return Chosen(cells.drop(left_out), left_out, choices)


def _known_names(names: Sequence[str], known: dict[str, bool]) -> list[str]:
    free = [name for name in known if name not in names]
    found = []
    for name in names:
        earlier = None if name in known else next((other for other in free if same(name, other)), None)
        free = [other for other in free if other != earlier]
        found.append(earlier or name)
    return found


def _against(name: str, cells: pl.Series, kept_before: bool) -> str | None:
    """Why a column is not kept unless it is asked for."""
    values = (cells.explode(empty_as_null=False) if cells.dtype == LIST else cells).drop_nulls()
    if cells.dtype == pl.Boolean:
        return None
    # "Mobile" may also say yes or no.
    if _PERSONAL_NAME.search(" ".join(words(name))) and not (len(values) > 10 and values.n_unique() <= 2):
        return "personal"
    if cells.dtype == pl.Float64 or (cells.dtype == pl.Int64 and (values.abs() < _LONGEST_NUMBER).any()):
        return None
    distinct = values.unique()
    if distinct.dtype == pl.String and distinct.head(1000).str.contains(_ADDRESS).mean() > 0.2:  # type: ignore[operator]
        return "personal"
    if kept_before:
        most = max(MOST_VALUES, len(values) / 10)
    else:
        most = min(MOST_VALUES, 3 * math.sqrt(len(values)), max(len(values) / 2, min(5, len(values) - 1)))
    return None if len(distinct) <= most else f"{len(distinct):,} different value{'s' * (len(distinct) > 1)}"
