"""How fast 50 topics of 15 words are scored on the Wikipedia sample, beside gensim. Needs the `bench` extra."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl
from corpora import data
from gensim.corpora import Dictionary
from gensim.models import CoherenceModel
from sklearn.feature_extraction.text import TfidfVectorizer

from nqtm.base.process import usable_cores
from nqtm.evaluation import MEASURES, build_reference, open_reference, topic_coherence, write_topics
from nqtm.evaluation.reference.spelling import tokenize

CORPUS = data() / "wikipedia"
GENSIM_ARTICLES = 100, 400


def seconds(function, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return median(times)


def make_topics(articles):
    """The most telling words of 50 articles, from among the common words, which cost the most to count."""
    vectorizer = TfidfVectorizer(stop_words="english", token_pattern="[a-z]{3,}", max_features=5000)
    weights = vectorizer.fit_transform(articles)[:50].toarray()
    return vectorizer.get_feature_names_out()[np.argsort(-weights)[:, :15]].tolist()


def gensim_seconds(topics, articles, measure, all_tokens):
    """For the whole corpus, from a line through two parts of it, so that the fixed cost counts once."""
    sizes, times = [], []
    for size in GENSIM_ARTICLES:
        texts = tokenize(articles[:size], "unicode").to_list()
        model = CoherenceModel(
            topics=topics,
            texts=texts,
            dictionary=Dictionary(texts + topics),
            coherence=measure,
            processes=usable_cores(),
        )
        sizes.append(sum(map(len, texts)))
        times.append(seconds(model.get_coherence))
    return np.polyval(np.polyfit(sizes, times, 1), all_tokens)


def main(folder):
    np.seterr(all="ignore")  # gensim divides by zero for a word that its part of the corpus lacks.
    articles = pl.read_parquet(CORPUS)["text"]
    articles = articles.filter(articles.str.len_bytes() > 2000).sample(GENSIM_ARTICLES[-1], seed=0, shuffle=True)
    topics = make_topics(articles)
    write_topics(topics, folder / "topics.txt")
    tokens = build_reference(CORPUS, folder / "index").tokens

    print("| Measure | nqtm, s | gensim, s | Ratio |\n|---|--:|--:|--:|")
    for measure in MEASURES:
        ours = seconds(lambda measure=measure: topic_coherence(topics, open_reference(folder / "index"), measure), 5)
        if peer := {"c_v": "c_v", "npmi": "c_npmi"}.get(measure):
            theirs = gensim_seconds(topics, articles, peer, tokens)
            print(f"| {measure} | {ours:.2f} | {theirs:.0f} | {theirs / ours:.0f} |")
        else:
            print(f"| {measure} | {ours:.2f} | | |")

    command = [Path(sys.executable).with_name("nqtm"), "score", "topics.txt", "--reference", "index"]
    whole = seconds(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True), 5)
    print(f"\n`nqtm score` (C_V, NPMI and random words for both), with start-up: {whole:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
