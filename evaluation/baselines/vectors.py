"""Word vectors for GPUDMM and TMN: from a file, or learnt from a reference corpus."""

import gzip
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array, csr_array

from nqtm.errors import InputError
from nqtm.evaluation.baselines.problem import Floats
from nqtm.evaluation.reference.index import Reference
from nqtm.evaluation.reference.segment import Segment

DIMENSIONS = 100
WINDOW = 5  # Tokens to each side.
LEAST_CONTEXTS = 5  # A word that was seen beside fewer others gets no vector.


def read_vectors(path: Path, words: Sequence[str]) -> Floats:
    """The words' vectors in a text file of word2vec, GloVe or fastText, gzipped or not."""
    rows = {word.replace(" ", "_"): row for row, word in enumerate(words)}
    found: dict[int, Floats] = {}
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            for word, numbers in _entries(file):
                row = rows.get(word.lower())
                if row is not None and (row not in found or word == word.lower()):
                    found[row] = np.array(numbers.split(), np.float32)
        table = np.array(list(found.values()))
        if not np.isfinite(table).all():
            raise ValueError
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read the word vectors in {path} ({error}): check `vectors`.") from None
    except ValueError:
        raise InputError(f"{path} is not a word and equally many numbers on each line: save it as text.") from None
    if not found:
        raise InputError(f"{path} has a vector for no word of these texts: give vectors of their language, as text.")
    vectors = np.zeros((len(words), table.shape[1]), np.float32)
    vectors[list(found)] = table
    return _unit(vectors)


def _entries(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(lines):
        is_header = number == 0 and len(line.split()) == 2
        # A word may hold other kinds of space.
        if not is_header and (entry := re.match(r"([^ \t]+)[ \t]+(\S.*)", line)):
            yield entry[1], entry[2]


def learn_vectors(reference: Reference, words: Sequence[str]) -> Floats:
    """An SVD of the words' positive PMI with each other, near what word2vec learns (Levy and Goldberg 2014)."""
    from sklearn.utils.extmath import randomized_svd

    terms, shape = reference.terms(words), (len(words), len(words))

    def count_pairs(segment: Segment) -> csr_array:
        runs = segment.find(terms)
        # Packed into one number, so that a plain sort orders the words by position.
        packed = np.concatenate([run.astype(np.int64) * len(words) + word for word, run in enumerate(runs)])
        positions, found = np.divmod(np.sort(packed), len(words))
        positions += WINDOW * np.searchsorted(segment.starts, positions, "right")  # Documents are a window apart.
        firsts = [np.flatnonzero(positions[step:] - positions[:-step] <= WINDOW) for step in range(1, WINDOW + 1)]
        left = found[np.concatenate(firsts)]
        right = found[np.concatenate([first + step for step, first in enumerate(firsts, 1)])]
        return coo_array((np.ones(len(left), np.float32), (left, right)), shape).tocsr()

    pairs = sum(reference.map(count_pairs, "Learning word vectors"), csr_array(shape, dtype=np.float32))
    pairs = pairs + pairs.T
    left, strengths, _ = randomized_svd(positive_pmi(pairs), min(DIMENSIONS, len(words)), n_iter=4, random_state=0)
    known = np.diff(pairs.indptr) >= LEAST_CONTEXTS
    return _unit(left * np.sqrt(strengths) * known[:, None])


def positive_pmi(pairs: csr_array) -> csr_array:
    """From symmetric counts of pairs."""
    entries, totals = pairs.tocoo(), pairs.sum(1)
    pmi = np.log(entries.data * (totals.sum() / totals[entries.row]) / totals[entries.col])
    kept = pmi > 0
    return csr_array((pmi[kept], (entries.row[kept], entries.col[kept])), pairs.shape, np.float32)


def _unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return scaled.astype(np.float32)
