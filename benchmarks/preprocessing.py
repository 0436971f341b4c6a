"""Speed and memory of preprocessing, beside CountVectorizer: `python benchmarks/preprocessing.py [TIMES...]`.

TIMES repeats the UCI News Aggregator's 422k headlines, each copy made distinct. Above 1, the peer is left out.
By default it is 1 and then 10.
"""

import resource
import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any

import polars as pl
from corpora import UCI_422K
from sklearn.feature_extraction.text import CountVectorizer

from nqtm.text.corpus import TextSettings
from nqtm.text.preprocess import preprocess


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = perf_counter()
    return work(), perf_counter() - start


def peak_gb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main(times: int) -> None:
    headlines = pl.read_parquet(UCI_422K.path)["headline"]
    texts = pl.concat([headlines, *(f"{copy} " + headlines for copy in range(1, times))])
    before = peak_gb()
    corpus, learning = timed(lambda: preprocess(texts, TextSettings()))
    print("| Texts | Words | Seconds | Peak GB before | Peak GB after |\n|---|---|---|---|---|")
    print(f"| {len(texts):,} | {corpus.summary.words:,} | {learning:.1f} | {before:.2f} | {peak_gb():.2f} |\n")
    if times > 1:
        return

    strings = texts.to_list()
    peer, peer_learning = timed(lambda: CountVectorizer(stop_words="english", min_df=2).fit(strings))
    _, peer_counting = timed(lambda: peer.transform(strings))
    _, counting = timed(lambda: corpus.vectorizer.transform(strings))
    print("| Work | nqtm, s | CountVectorizer, s | Times as fast |\n|---|---|---|---|")
    for work, ours, theirs in ("Learn and count", learning, peer_learning), ("Count", counting, peer_counting):
        print(f"| {work} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    for times in sys.argv[1:] or (1, 10):
        main(int(times))
