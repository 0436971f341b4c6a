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
_LEAST_WEIGHT = 10.5  # The table gives short rows to words that say little, such as "the" and "there".


@dataclass(frozen=True)
class FormVectors:
    vectors: Floats  # forms × dimensions
    telling: NDArray[np.bool_]  # whether each is an English word that says something, and no nonsense


def vectors_of(forms: pl.Series) -> FormVectors:
    """The forms are in lower case, and the table is not. Each takes the spellings that fall into the fewest pieces."""
    tokenizer, table = _load()
    words = bare(forms).str.head(40).to_list()
    acronyms = (word.upper() if len(word) <= _LONGEST_ACRONYM else "" for word in words)
    spellings = [*words, *map(str.capitalize, words), *acronyms]
    pieces = [found.ids for found in tokenizer.encode_batch_fast(spellings, add_special_tokens=False)]
    sizes = np.fromiter(map(len, pieces), np.int64, len(pieces))
    costs = sizes.reshape(3, -1) + np.array([[0], [0], [0.5]])  # Capitals win only outright, as for "nasa".
    costs[2, costs[2] < 1] = np.inf
    taken = (costs == costs.min(0)) & forms.str.contains(r"\p{Latin}").to_numpy()
    chosen = [pieces[place] for place in (np.arange(3 * len(words)).reshape(3, -1).T)[taken.T].tolist()]
    used, columns = np.unique(np.fromiter(chain.from_iterable(chosen), np.int32), return_inverse=True)
    offsets = np.append(0, (sizes.reshape(3, -1) * taken).sum(0).cumsum())
    vectors = marks(columns, offsets, len(used)) @ table[used].astype(np.float32)
    vectors /= np.maximum(taken.sum(0), 1)[:, None]
    letters = np.array([len(word) if word.isalpha() else 0 for word in words], np.int64)
    telling = letters >= np.maximum(_SHORTEST_WORD, _LETTERS_A_PIECE * np.floor(costs.min(0)))
    return FormVectors(vectors, telling & (np.linalg.norm(vectors, axis=1) >= _LEAST_WEIGHT))


@cache
def _load() -> tuple["Tokenizer", NDArray[np.float16]]:
    """From the package's files, since importing it would configure the program's logging."""
    from tokenizers import Tokenizer

    spec = find_spec("wordllama")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("This model needs its word vectors: run pip install 'wordllama>=0.4,<0.5'.")
    folder = Path(spec.origin).parent
    (table,) = load_file(folder / "weights" / "l2_supercat_256.safetensors").values()
    if hashlib.sha256(table[::500].tobytes()).hexdigest()[:16] != _FINGERPRINT:
        raise ValueError("This wordllama has other vectors than nqtm's models: run pip install 'wordllama>=0.4,<0.5'.")
    return Tokenizer.from_file(str(folder / "tokenizers" / "l2_supercat_tokenizer_config.json")), table
