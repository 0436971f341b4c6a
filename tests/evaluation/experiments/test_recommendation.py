import numpy as np
import pytest

from nqtm.evaluation.experiments.grid import Cell
from nqtm.evaluation.experiments.recommendation import recommend
from nqtm.evaluation.experiments.results import Result, by_setting

TRUTH = np.arange(300) % 5


def advise(*settings, seeds=3):
    """A setting is a model, K, its NPMI, its TU, and for each seed how many texts it places at random."""
    results, topics, random = [], {}, np.random.default_rng(0)
    for model, k, npmi, tu, noise in settings:
        for seed in range(seeds):
            cell = Cell("texts", model, k, seed)
            metrics = {"npmi": npmi, "random_npmi": -0.2, "tu": tu, "c_v": 1 - npmi, "nmi": 1 - tu}
            results.append(Result(cell=cell, metrics=metrics, words=[], tu_by_epoch=[]))
            topics[cell] = random.permutation(5)[TRUTH]
            topics[cell][random.permutation(300)[: noise[seed]]] = random.integers(5, size=noise[seed])
    return recommend(list(by_setting(results).values()), topics)


@pytest.mark.parametrize("flawed", [(-0.1, 0.9, [0, 0, 0]), (0.12, 0.5, [0, 0, 0]), (0.12, 1.0, [150, 150, 150])])
def test_incoherent_repetitive_or_unstable_topics_lose(flawed):
    advice = advise(("default", 5, *flawed), ("default", 10, 0.1, 0.9, [30, 0, 30]), ("default", 20, *flawed))
    assert advice.pick == Cell("texts", "default", 10, 1)
    assert advice.advice == ["Recommended: `preset` default `topics` 10 `seed` 1."]


def test_seeds_agree_however_they_number_their_topics():
    (setting,) = advise(("default", 5, 0.1, 0.8, [0, 0, 0])).settings
    assert (setting.agreement, setting.coherence, setting.merit) == pytest.approx((1, 0.3, 0.24))


def test_the_advice_says_what_the_pick_leaves_open():
    advice = advise(("default", 5, 0, 1, [0]), ("default", 10, 0.1, 1, [0]), ("lda", 5, 0.3, 1, [0]), seeds=1)
    assert advice.pick == Cell("texts", "default", 10, 0)
    for line, subject in zip(advice.advice[1:], ["baseline lda", "more topics", "One seed"], strict=True):
        assert subject in line
    assert "no more coherent than random" in advise(("default", 5, -0.3, 1, [0, 0, 0])).advice[1]
    assert advise(("lda", 5, 0.3, 1, [0, 0, 0])).pick is None
