"""What a user may have meant by a name or a value that is not there."""

from collections.abc import Iterable
from difflib import SequenceMatcher
from heapq import nlargest
from itertools import islice
from unicodedata import normalize

SHOWN = 5
_COMPARED = 20_000
_CHARACTERS = 60


def nearest(wanted: str, known: Iterable[str]) -> str:
    """The few of `known` that are most like it, to end a sentence with: "the nearest are 'a', 'b'"."""
    key, choices = wanted.casefold()[:_CHARACTERS], list(islice(known, _COMPARED))

    def likeness(choice: str) -> float:
        other = choice.casefold()
        return SequenceMatcher(None, key, other[:_CHARACTERS]).ratio() + (key in other) / 2

    listed = ", ".join(repr(choice[:_CHARACTERS]) for choice in nlargest(SHOWN, choices, key=likeness))
    return f"the nearest are {listed}" if choices[1:] else f"there is only {listed}" if choices else "there are none"


def nearest_ids(wanted: int, known: Iterable[int]) -> str:
    ids = sorted(sorted(known, key=lambda other: (abs(other - wanted), other))[:SHOWN])
    return f"the nearest are {', '.join(map(str, ids))}" if ids else "there are none"


def key_of(name: str) -> str:
    """Names are the same if they differ only in capitals, in spaces, or in how their letters are encoded."""
    return " ".join(normalize("NFKC", name).split()).casefold()
