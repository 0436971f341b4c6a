"""Learning the phrases of a corpus, such as "world cup"."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from nqtm.inference.tokenizer import UNSPACED, Tokens
from nqtm.inference.vectorizer import Pair, Terms, join_phrases
from nqtm.text.corpus import spread
from nqtm.text.vocabulary import Vocabulary

SAMPLE = 200_000
MIN_COUNT = 8
MIN_LIFT = 5
# For two words, and then for a phrase and a third word: the least Dice coefficient, and the most phrases as a share of
# the words. In alerts and other texts made from patterns nearly all neighbours pass the first test.
MIN_DICE = (0.2, 0.6)
MAX_SHARE = (0.04, 0.004)
# What may stand between the words of a phrase.
LINKS = frozenset(
    {"-", "&", "and", "of", "the", "de", "del", "della", "di", "do", "da", "du", "la", "van", "von", "の"}
)
# The share of a word's uses above which its phrase stands for it.
ABSORBED = 0.7


@dataclass(frozen=True)
class Phrases:
    pairs: list[Pair]
    words: list[str]  # the form to show of each column
    columns: list[list[int]]  # the columns of each word, and then of each phrase

    @classmethod
    def none(cls, words: list[str]) -> "Phrases":
        return cls([], words, [[column] for column in range(len(words))])


def learn_phrases(tokens: Tokens, vocabulary: Vocabulary) -> Phrases:
    """Find the terms that mostly come together, and give every term its columns."""
    tokens = tokens.select(spread(len(tokens.lengths), SAMPLE))
    words, min_df = vocabulary.words, vocabulary.min_df
    terms = singles = Terms.of(tokens, vocabulary.forms)
    pairs: dict[Pair, str] = {}
    for added, share in enumerate(MAX_SHARE):
        pairs.update(islice(_collocations(tokens, terms, vocabulary, added), 3 + int(share * len(words))))
        terms = join_phrases(singles, list(pairs), len(words))
    shown = [*words, *pairs.values()]
    holders = np.unique(terms.rows.astype(np.int64) * len(shown) + terms.ids) % len(shown)
    return _with_columns(list(pairs), shown, np.bincount(holders, minlength=len(shown)), min_df)


def _with_columns(pairs: list[Pair], shown: list[str], alone: np.ndarray, min_df: int) -> Phrases:
    """`alone` is the number of texts that hold each term outside any longer one.

    A phrase counts towards its words' columns too, or "peace talks" would share nothing with "peace", and texts would
    be sorted worse than with no phrases. A word that is seldom seen outside its phrase has no column but the phrase's.
    """
    parts = dict(enumerate(pairs, len(shown) - len(pairs)))
    total = alone.copy()
    for phrase in reversed(parts):
        total[list(parts[phrase])] += total[phrase]
    # A phrase that mostly loses its words to its neighbours counts as those words.
    dissolved = {phrase for phrase in parts if total[phrase] < max(MIN_COUNT, min_df)}
    owner: dict[int, int] = {}
    for phrase in sorted(parts.keys() - dissolved, key=lambda phrase: (-total[phrase], phrase)):
        for part in parts[phrase]:
            if total[phrase] > ABSORBED * total[part] or alone[part] < min_df:
                owner.setdefault(part, phrase)
    places: dict[str, int] = {}  # By spelling, because three words can be joined in two ways.
    heads = (term for term in range(len(shown)) if term not in owner and term not in dissolved)
    column = {term: places.setdefault(shown[term], len(places)) for term in heads}
    for term in sorted(owner, reverse=True):
        column[term] = column[owner[term]]
    columns: list[list[int]] = []
    for term in range(len(shown)):
        inside = [place for part in parts.get(term, ()) for place in columns[part]]
        columns.append(inside if term in dissolved or column[term] in inside else [*inside, column[term]])
    return Phrases(pairs, list(places), columns)


def _collocations(tokens: Tokens, terms: Terms, vocabulary: Vocabulary, added: int) -> Iterator[tuple[Pair, str]]:
    """The phrases of 2 + `added` words with their spellings, the commonest and most tightly bound first."""
    n_words, least = len(vocabulary.words), max(MIN_COUNT, vocabulary.min_df)
    size = int(terms.ids.max(initial=0)) + 1
    hyphen = np.append((tokens.forms == "-").to_numpy()[tokens.ids], False)
    whole = ~hyphen[terms.first[:-1] - 1] & ~hyphen[terms.last[1:] + 1]  # Unlike "cup quarter" in "cup quarter-final".
    others = np.cumsum(~tokens.forms.is_in(LINKS).to_numpy()[tokens.ids], dtype=np.int32)
    linked = others[terms.first[1:] - 1] == others[terms.last[:-1]]
    at = np.flatnonzero(terms.neighbours() & (terms.ids[:-1] != terms.ids[1:]) & whole & linked)
    keys = terms.ids[at].astype(np.int64) * size + terms.ids[at + 1]
    order = np.argsort(keys, kind="stable")
    distinct, starts, together = np.unique(keys[order], return_index=True, return_counts=True)
    first, second = np.divmod(distinct, size)
    count = np.bincount(terms.ids, minlength=size)
    dice = 2 * together / (count[first] + count[second])
    lift = together * len(terms.ids) / (count[first] * count[second])
    # "New" is too common for Dice to notice "new york", but "york" is seldom anywhere else.
    bound = (together >= 2 * least) & (together > ABSORBED * np.minimum(count[first], count[second])) & (added == 0)
    # Two phrases in a row are seldom one: they are two names, or a name and what it did.
    fitting = (first >= n_words).astype(int) + (second >= n_words) == added
    found = np.flatnonzero((together >= least) & ((dice >= MIN_DICE[added]) | bound) & (lift >= MIN_LIFT) & fitting)
    forms = tokens.forms.to_list()
    for i in found[np.argsort(-(dice * together)[found], kind="stable")]:
        places = at[order[starts[i] : starts[i] + together[i]]]
        places = places[:: 1 + len(places) // 50]
        spans = Counter(tuple(tokens.ids[terms.first[p] : terms.last[p + 1] + 1].tolist()) for p in places)
        span, times = spans.most_common(1)[0]
        if 2 * times >= len(places):
            yield (int(first[i]), int(second[i])), _spell([forms[form] for form in span])


def _spell(forms: list[str]) -> str:
    return re.sub(f"(?<={UNSPACED}) (?={UNSPACED})", "", " ".join(forms).replace(" - ", "-")).removesuffix("'s")
