"""A segment: the positional index of a few million tokens.

No window crosses a document, so counts add up over segments. Positions count from the segment's start, and 32 bits
therefore serve a corpus of any size.
"""

import mmap
import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, PositiveInt

from nqtm.evaluation.reference.spelling import Tokenizer, token_key, tokenize

Term = tuple[int, ...]
"""A word or a phrase, as the keys of its tokens."""

_SLICE = 4 << 20  # Bytes of text to tokenise at once: tokens as strings take many times the room of their numbers.


class ChecksumError(Exception):
    """A segment does not hold what was written to it."""


class SegmentShape(BaseModel):
    """What is needed to read a segment's file, and to know that it is whole."""

    words: PositiveInt
    documents: PositiveInt
    tokens: PositiveInt
    checksum: int  # CRC-32 of all but the positions, which are checked a word at a time, as they are read.

    @property
    def size(self) -> int:
        return 8 * self.words + 4 * (2 * self.words + self.documents + self.tokens + 2)


@dataclass(frozen=True)
class Segment:
    """On disk, these arrays one after the other, little-endian."""

    keys: NDArray[np.uint64]  # (words,) sorted
    offsets: NDArray[np.uint32]  # (words + 1,) where each word's run of `positions` starts
    sums: NDArray[np.uint32]  # (words,) of each run, modulo 2³²
    starts: NDArray[np.uint32]  # (documents + 1,) the position of each document's first token
    positions: NDArray[np.uint32]  # (tokens,) by word, then ascending

    @classmethod
    def from_texts(cls, texts: pl.Series, tokenizer: Tokenizer) -> Self | None:
        """Index the texts that hold any token, if there are such."""
        lengths, numbers, words = _number_tokens(texts, tokenizer)
        if not words:
            return None
        keys = np.fromiter(map(token_key, words), "<u8", len(words))
        order = np.argsort(keys)
        # Sorting (word, position) pairs packed into one number is several times faster than a stable argsort.
        packed = (np.argsort(order).astype(np.uint64) << np.uint64(32))[numbers]
        packed |= np.arange(len(packed), dtype=np.uint32)
        packed.sort()
        positions = packed.astype("<u4")
        offsets = _running_total(np.bincount(numbers)[order])
        return cls(keys[order], offsets, _sums(positions, offsets), _running_total(lengths[lengths > 0]), positions)

    @classmethod
    def open(cls, path: Path, shape: SegmentShape) -> Self:
        """Map a segment's file into memory."""
        with path.open("rb") as file:
            memory = mmap.mmap(file.fileno(), shape.size, access=mmap.ACCESS_READ)
        rest = np.frombuffer(memory, "<u4", offset=8 * shape.words)
        arrays = np.split(rest, np.cumsum([shape.words + 1, shape.words, shape.documents + 1]))
        return cls(np.frombuffer(memory, "<u8", shape.words), *arrays)

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            for array in (self.keys, self.offsets, self.sums, self.starts, self.positions):
                file.write(array.data)
            file.flush()
            os.fsync(file.fileno())

    def shape(self) -> SegmentShape:
        checksum = 0
        for array in (self.keys, self.offsets, self.sums, self.starts):
            checksum = zlib.crc32(array.data, checksum)
        return SegmentShape(
            words=len(self.keys), documents=len(self.starts) - 1, tokens=len(self.positions), checksum=checksum
        )

    def verify(self) -> None:
        """Check every word's positions, as `find` does for the few that it reads."""
        if not np.array_equal(_sums(self.positions, self.offsets), self.sums):
            raise ChecksumError

    def find(self, terms: Sequence[Term]) -> list[NDArray[np.uint32]]:
        """Each term's positions, ascending. A phrase is where its first token is."""
        wanted = list({key for term in terms for key in term})
        keys = np.array(wanted, np.uint64)
        rows = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        runs = dict.fromkeys(wanted, self.positions[:0])
        held = rows[self.keys[rows] == keys]
        columns = self.keys[held], self.offsets[held], self.offsets[held + 1], self.sums[held]
        for key, start, end, total in zip(*(column.tolist() for column in columns), strict=True):
            runs[key] = self.positions[start:end]
            if np.add.reduce(runs[key], dtype=np.uint32) != total:
                raise ChecksumError
        return [runs[term[0]] if len(term) == 1 else self._adjacent([runs[key] for key in term]) for term in terms]

    def _adjacent(self, runs: list[NDArray[np.uint32]]) -> NDArray[np.uint32]:
        """Where the runs' tokens follow each other within one document."""
        rarest = min(range(len(runs)), key=lambda place: len(runs[place]))
        found = runs[rarest][runs[rarest] >= rarest] - np.uint32(rarest)
        for place, run in enumerate(runs):
            wanted = found + np.uint32(place)
            found = found[run.take(np.searchsorted(run, wanted), mode="clip") == wanted] if len(found) else found
        return found[found + len(runs) <= self.starts[np.searchsorted(self.starts, found, "right")]]


def _number_tokens(texts: pl.Series, tokenizer: Tokenizer) -> tuple[NDArray[np.uint32], NDArray[np.int32], list[str]]:
    """Each text's number of tokens, each token's number in the list of distinct words, and that list."""
    import pyarrow as pa  # Here, so that scoring does not wait for it.

    lengths, encoded = [], []
    for part in split_by_size(texts, _SLICE):
        tokens = tokenize(part, tokenizer).rechunk().to_arrow()
        lengths.append(tokens.value_lengths().to_numpy().astype(np.uint32))
        encoded.append(tokens.flatten().dictionary_encode())
    if not encoded:
        return np.empty(0, np.uint32), np.empty(0, np.int32), []
    whole = pa.chunked_array(encoded).unify_dictionaries().combine_chunks()
    return np.concatenate(lengths), whole.indices.to_numpy(), whole.dictionary.to_pylist()


def split_by_size(texts: pl.Series, size: int) -> list[pl.Series]:
    """Consecutive slices of about `size` bytes each."""
    ends = np.cumsum(texts.str.len_bytes().fill_null(0).to_numpy(), dtype=np.int64)
    firsts = np.flatnonzero(np.diff(ends // size, prepend=-1)).tolist()
    return [texts[first:last] for first, last in zip(firsts, [*firsts[1:], len(texts)], strict=False)]


def _running_total(sizes: NDArray[np.integer]) -> NDArray[np.uint32]:
    return np.cumsum(np.append(0, sizes)).astype("<u4")


def _sums(positions: NDArray[np.uint32], offsets: NDArray[np.uint32]) -> NDArray[np.uint32]:
    return np.add.reduceat(positions, offsets[:-1], dtype=np.uint32).astype("<u4")
