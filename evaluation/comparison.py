"""Measuring a candidate and the champion on the same headlines, with no labels and no reference corpus."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy import sparse

from nqtm.evaluation import assess, reference_from_texts
from nqtm.evaluation.surge import Surge, surge_of
from nqtm.inference.predictor import Predictor
from nqtm.text.corpus import Corpus
from nqtm.topics.ids import seen_texts

SAMPLE = 60_000
# A topic's word frequencies lean on the corpus's by as much as this many words.
SMOOTHING = 200
# A topic is a new subject if its share of the new headlines is this many times its share of the seen ones.
NEW_SUBJECT = 10
ORIGINS = ["published", "ingested", "source", "url"]


class Quality(BaseModel, frozen=True):
    """Completion is how much likelier half of a headline's words become, in nats a word, given the topic of the
    other half. It is about 0 for words in no order. The champion trained on the seen headlines, and not on the new.
    """

    completion: float
    completion_seen: float | None
    completion_new: float | None
    npmi: float
    tu: float
    no_topic: float
    largest_topic: float
    topics: int
    topics_in_use: int


class Drift(BaseModel, frozen=True):
    """How much of the new headlines the champion did not know, as shares of them."""

    unknown_words: float
    no_topic: float
    new_subjects: float  # In topics of the candidate that the seen headlines hardly have.
    new_subject_topics: int
    share_shift: float  # The total variation between the topics' shares of the seen and the new headlines.


class Comparison(BaseModel, frozen=True):
    seen: int
    new: int
    champion_kept: float = 1  # The share of the champion's headlines that are still in the window.
    first_with_vectors: bool = False  # The candidate reads word vectors, and the champion only its own words.
    candidate: Quality
    champion: Quality | None = None
    drift: Drift | None = None
    surge: Surge | None = None


def compare(
    candidate: Predictor,
    champion: Predictor | None,
    corpus: Corpus,
    seen: NDArray[np.bool_],
    origins: pl.DataFrame | None = None,
) -> Comparison:
    """`seen` marks those of the texts given for the candidate's `corpus` that the champion trained on too.

    `origins` has a row for each of the given texts, with the store's columns `ORIGINS`.
    """
    # An outlier is left out on purpose, and says nothing against a model.
    candidate, champion = candidate.with_outliers(0), champion and champion.with_outliers(0)
    texts, still_there, seen = corpus.texts, seen.sum(), seen_texts(corpus, seen)
    random = np.random.default_rng(0)
    sample = np.sort(random.permutation(len(texts))[:SAMPLE])
    sizes = {"seen": int(seen.sum()), "new": int((~seen).sum())}
    texts, seen = texts.gather(sample), seen[sample]
    counts = candidate.vectorizer.transform(texts)
    shown, held_out = _halve(counts, candidate.vectorizer.words, random)
    reference = reference_from_texts(texts, "the training texts")

    def quality(model: Predictor, topics: NDArray[np.int64]) -> Quality:
        gain, words = _completion(model.assign(shown).topic, held_out), held_out.sum(axis=1)
        scores = assess([topic.words for topic in model.topics], reference, None)
        sizes = np.unique_counts(topics[topics >= 0]).counts
        return Quality(
            completion=gain.sum() / max(words.sum(), 1),
            completion_seen=gain[seen].sum() / words[seen].sum() if words[seen].any() else None,
            completion_new=gain[~seen].sum() / words[~seen].sum() if words[~seen].any() else None,
            npmi=scores.npmi,
            tu=scores.tu,
            no_topic=np.mean(topics < 0),
            largest_topic=sizes.max(initial=0) / len(topics),
            topics=len(model.topics),
            topics_in_use=len(sizes),
        )

    own_topics = candidate.assign(texts).topic
    ours = quality(candidate, own_topics)
    if champion is None:
        return Comparison(**sizes, candidate=ours)
    topics = champion.assign(texts).topic
    surging, surge = _in_new_subjects(own_topics, seen), None
    drift = (
        None if seen.all() else _drift(champion, topics, own_topics, surging, seen, counts, candidate.vectorizer.words)
    )
    if surging.any() and seen.any():
        rows = np.unique_all(corpus.rows)
        table = texts.to_frame("text")
        if origins is not None:
            table = table.hstack(origins[rows.indices[rows.values >= 0][sample]].select(ORIGINS))
        surge = surge_of(table, own_topics, surging, seen)
    kept = min(still_there / max(sum(topic.size for topic in champion.topics), 1), 1)
    return Comparison(
        **sizes,
        champion_kept=kept,
        first_with_vectors=candidate.encoder.w0 is not None and champion.encoder.w0 is None,
        candidate=ours,
        champion=quality(champion, topics),
        drift=drift,
        surge=surge,
    )


def _halve(
    counts: sparse.csr_array, words: list[str], random: np.random.Generator
) -> tuple[pl.Series, sparse.csr_array]:
    """A random half of each text's words, as a text that any model can read, and the other half as counts."""
    lengths = np.diff(counts.indptr)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    columns = counts.indices[np.argsort(rows + random.random(len(rows)))]
    first = (np.arange(len(rows)) - counts.indptr[rows]) % 2 == 0
    parts = pl.DataFrame({"row": rows[first], "word": pl.Series(words).gather(columns[first])})
    joined = parts.group_by("row").agg(pl.col("word").str.join(", "))
    shown = pl.repeat("", len(lengths), eager=True).scatter(joined["row"], joined["word"])
    return shown, sparse.csr_array((np.ones((~first).sum()), (rows[~first], columns[~first])), shape=counts.shape)


def _completion(topics: NDArray[np.int64], held_out: sparse.csr_array) -> NDArray[np.float64]:
    """For each text, Σ log p(word | topic) / p(word) over its held-out words, from counts that leave the word out."""
    rows, words = held_out.nonzero()
    groups = np.unique_inverse(topics).inverse_indices[rows]
    pairs = np.unique_all(groups * held_out.shape[1] + words)
    overall = np.bincount(words)[words] / max(len(words), 1)
    within = (pairs.counts[pairs.inverse_indices] - 1 + SMOOTHING * overall) / (
        np.bincount(groups)[groups] - 1 + SMOOTHING
    )
    # A tenth of a headline's words owe nothing to its topic. This also bounds what one stray word can cost.
    gain = np.log(0.9 * within / overall + 0.1)
    return np.bincount(rows, gain, minlength=len(topics)).astype(np.float64)


def _in_new_subjects(topics: NDArray[np.int64], seen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Marks the new texts in those topics that the seen ones hardly have."""
    of_new, of_seen = (
        np.bincount(topics[part] + 1, minlength=topics.max() + 2) / max(part.sum(), 1) for part in (~seen, seen)
    )
    marks: NDArray[np.bool_] = (of_new > NEW_SUBJECT * of_seen)[topics + 1] & (topics >= 0) & ~seen
    return marks


def _drift(
    champion: Predictor,
    topics: NDArray[np.int64],
    candidates: NDArray[np.int64],
    surging: NDArray[np.bool_],
    seen: NDArray[np.bool_],
    counts: sparse.csr_array,
    words: list[str],
) -> Drift:
    unknown = np.diff(champion.vectorizer.transform(pl.Series(words)).indptr) == 0
    uses = counts[~seen].sum(axis=0)
    after = np.array([np.mean(topics[~seen] == topic.id) for topic in champion.topics])
    before = np.array([(topics[seen] == topic.id).sum() if seen.any() else topic.size for topic in champion.topics])
    return Drift(
        new_subjects=surging[~seen].mean(),
        new_subject_topics=len(np.unique(candidates[surging])),
        unknown_words=uses[unknown].sum() / max(uses.sum(), 1),
        no_topic=np.mean(topics[~seen] < 0),
        share_shift=np.abs(after / max(after.sum(), 1e-9) - before / max(before.sum(), 1)).sum() / 2,
    )
