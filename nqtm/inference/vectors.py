"""What words mean, by a fixed table of English that comes with the `wordllama` package.

The table has a row for each of 32,000 pieces of words, so any word has a vector: the sum of its pieces' rows.
"""

import hashlib
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray
from safetensors.numpy import load_file

from .encoder import Floats
from .tokenizer import bare, marks

if TYPE_CHECKING:
    from tokenizers import Tokenizer

REQUIREMENTS = ("tokenizers", "wordllama")
# Of every 500th row. Stored models answer by this very table, so another one needs a new format.
_FINGERPRINT = "31244df263025f0d"
# A word of the language falls into few, long pieces, and nonsense into many short ones.
_LETTERS_A_PIECE = 2.6
_SHORTEST_WORD = 4
_LONGEST_ACRONYM = 5
_WORDS_A_LINE = 32
_LEAST_WEIGHT = 10.5  # The table gives short rows to words that say little, such as "the" and "there".


@dataclass(frozen=True)
class FormVectors:
    vectors: Floats  # forms × dimensions
    telling: NDArray[np.bool_]  # whether each is an English word that says something, and no nonsense


def vectors_of(forms: pl.Series) -> FormVectors:
    """The forms are in lower case, and the table is not. Each takes the spellings that fall into the fewest pieces."""
    table, words = _load().table, bare(forms).str.head(40).to_list()
    acronyms = (word.upper() if len(word) <= _LONGEST_ACRONYM else "" for word in words)
    pieces, sizes = _cut([*words, *map(str.capitalize, words), *acronyms])
    costs = sizes.reshape(3, -1) + np.array([[0], [0], [0.5]])  # Capitals win only outright, as for "nasa".
    costs[2, costs[2] < 1] = np.inf
    taken = (costs == costs.min(0)) & forms.str.contains(r"\p{Latin}").to_numpy()
    of_forms, chosen = np.tile(np.arange(len(words)), 3).repeat(sizes), taken.ravel().repeat(sizes)
    used, columns = np.unique(pieces[chosen][np.argsort(of_forms[chosen], kind="stable")], return_inverse=True)
    offsets = np.append(0, (sizes.reshape(3, -1) * taken).sum(0).cumsum())
    vectors = marks(columns, offsets, len(used)) @ table[used].astype(np.float32)
    vectors /= np.maximum(taken.sum(0), 1)[:, None]
    letters = np.array([len(word) if word.isalpha() else 0 for word in words], np.int64)
    telling = letters >= np.maximum(_SHORTEST_WORD, _LETTERS_A_PIECE * np.floor(costs.min(0)))
    return FormVectors(vectors, telling & (np.linalg.norm(vectors, axis=1) >= _LEAST_WEIGHT))


def _cut(words: list[str]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """The words' pieces end to end, and how many each has. Lines of words are cut much faster than single words."""
    loaded, present = _load(), [word for word in words if word]
    lines = [" ".join(present[start : start + _WORDS_A_LINE]) for start in range(0, len(present), _WORDS_A_LINE)]
    found = loaded.tokenizer.encode_batch_fast(lines, add_special_tokens=False)
    pieces = np.fromiter(chain.from_iterable(line.ids for line in found), np.int32)
    sizes = np.zeros(len(words), np.int64)
    sizes[np.fromiter(map(bool, words), bool)] = np.diff(np.flatnonzero(loaded.opens[pieces]), append=len(pieces))
    return pieces, sizes


@dataclass(frozen=True)
class _Pieces:
    tokenizer: "Tokenizer"
    table: NDArray[np.float16]
    opens: NDArray[np.bool_]  # whether each piece is the first of a word


@cache
def _load() -> _Pieces:
    """From the package's files, since importing it would configure the program's logging."""
    from tokenizers import Tokenizer

    spec = find_spec("wordllama")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("This model needs its word vectors: run pip install 'wordllama>=0.4,<0.5'.")
    folder = Path(spec.origin).parent
    (table,) = load_file(folder / "weights" / "l2_supercat_256.safetensors").values()
    if hashlib.sha256(table[::500].tobytes()).hexdigest()[:16] != _FINGERPRINT:
        raise ValueError("This wordllama has other vectors than nqtm's models: run pip install 'wordllama>=0.4,<0.5'.")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizers" / "l2_supercat_tokenizer_config.json"))
    opens = np.array([str(tokenizer.id_to_token(piece)).startswith("▁") for piece in range(len(table))])
    return _Pieces(tokenizer, table, opens)
