"""The terms that a reference looks up: those of topics as people write them, and random ones to compare with.

A small reference flatters rare words, so a score means something only beside that of random topics.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import ceil, sqrt
from statistics import fmean, stdev

import numpy as np

from nqtm.errors import InputError
from nqtm.evaluation.reference.index import Reference
from nqtm.evaluation.reference.segment import Term


def check_topic(words: Sequence[str], where: str) -> None:
    """Refuse a topic that has no coherence to measure."""
    if isinstance(words, str) or not all(isinstance(word, str) and word.strip() for word in words):
        raise InputError(f"{where} is not a list of words: give each topic as a list of strings that are not blank.")
    if len(words) == 0:
        raise InputError(f"{where} is an empty topic: give it at least two words, or remove it.")
    if len(words) == 1:
        raise InputError(f"{where} has only the word {words[0]!r}, and coherence compares words: give at least two.")
    word, times = Counter(words).most_common(1)[0]
    if times > 1:
        raise InputError(f"{where} repeats the word {word!r}, which would raise its score: list each word once.")


def top_words(topics: Iterable[Sequence[str]], words: int | None) -> list[list[str]]:
    """The first `words` words of each topic, or all of them."""
    if words is not None and words < 2:
        raise InputError(f"The number of words to score is {words}, but must be at least 2.")
    kept = [topic[:words] for topic in topics]
    if not kept:
        raise InputError("There are no topics to score: give at least one.")
    for number, topic in enumerate(kept, 1):
        check_topic(topic, f"Topic {number}")
    return [list(map(str, topic)) for topic in kept]


def spell(topics: Sequence[Sequence[str]], reference: Reference) -> list[dict[Term, str]]:
    """Each topic's terms, in order, with the word that each came from. Words that spell alike count once."""
    terms = iter(reference.terms([word for topic in topics for word in topic]))
    spelled = []
    for number, topic in enumerate(topics, 1):
        distinct: dict[Term, str] = {}
        for word in topic:
            distinct.setdefault(next(terms), word)
        if len(distinct) == 1:
            raise InputError(f"Topic {number} has only spellings of {topic[0]!r}: give at least two different words.")
        spelled.append(distinct)
    return spelled


_TOPICS = 30
_NEIGHBOURS = 100  # How many ranks to each side of a word count as about as frequent.


def random_from_vocabulary(topics: Sequence[Sequence[Term]], vocabulary: Sequence[Term]) -> list[list[Term]]:
    """Random topics of the same lengths, from a model's words."""
    random = np.random.default_rng(0)
    pool = sorted({*vocabulary, *(term for topic in topics for term in topic)})
    return [[pool[i] for i in random.choice(len(pool), len(topic), replace=False)] for topic in _patterns(topics)]


def random_from_reference(
    topics: Sequence[Sequence[Term]], frequency: Mapping[Term, int], reference: Reference
) -> list[list[Term]]:
    """The topics with each word swapped for a random one that is about as frequent. A missing word stays missing."""
    random = np.random.default_rng(0)
    sample = reference.segment(max(range(len(reference.shapes)), key=lambda n: reference.shapes[n].tokens))
    sizes = np.diff(sample.offsets)
    order = np.argsort(sizes, kind="stable")
    keys, expected = sample.keys[order], sizes[order] * (reference.tokens / len(sample.positions))

    def swap(topic: Sequence[Term]) -> list[Term]:
        wanted = [frequency[term] for term in topic]
        lows, highs = np.searchsorted(expected, wanted), np.searchsorted(expected, wanted, "right")
        reach = max(len(topic), min(_NEIGHBOURS, len(keys) // 10))
        swapped: dict[Term, None] = {}
        for term, low, high in zip(
            topic, np.maximum(lows - reach, 0), np.minimum(highs + reach, len(keys)), strict=True
        ):
            while frequency[term] and high - low > len(swapped):
                if (drawn := (int(keys[random.integers(low, high)]),)) not in swapped:
                    term = drawn
                    break
            swapped[term] = None
        return list(swapped) if len(swapped) > 1 else list(topic)

    return [swap(topic) for topic in _patterns(topics)]


def beats_chance(scores: Sequence[float], random: Sequence[float]) -> bool:
    """Whether the topics' mean is above chance by a random topic's standard deviation, and by two standard errors."""
    return fmean(scores) > fmean(random) + stdev(random) * max(1, 2 / sqrt(len(scores))) + 1e-9


def _patterns(topics: Sequence[Sequence[Term]]) -> list[Sequence[Term]]:
    """The topics that the random ones take after, evenly spread. If they are few, each has as many as the others."""
    number = _TOPICS if len(topics) > _TOPICS else len(topics) * ceil(_TOPICS / len(topics))
    return [topics[n * len(topics) // number] for n in range(number)]
