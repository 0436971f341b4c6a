"""The paper's experiments, and the figures that it reports (Wu, Li, Zhu and Miao, EMNLP 2020)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import polars as pl
from pydantic import BaseModel

from nqtm.errors import InputError
from nqtm.evaluation.experiments.corpora import PUBLIC, YAHOO
from nqtm.evaluation.experiments.grid import Cell, check_models, check_size
from nqtm.model.presets import PRESETS
from nqtm.text.corpus import Corpus

MIN_DF = 5
TOPICS = (20, 50)
CORPORA = {"stackoverflow": "StackOverflow", "tagmynews": "TagMyNews", "snippets": "Snippets", YAHOO: "Yahoo Answers"}
FIGURE_CORPUS = "stackoverflow"
FIGURE_MODELS = ("seanmf", "nvdm", "prodlda", "paper")
FIGURE_TOPICS = (10, 20, 50, 75, 100)
FIGURE_MIN_DFS = (1, 2, 5, 10)  # The paper's 0 is our 1: both keep every word.


class Statistics(BaseModel, frozen=True):
    """A row of Table 2. A text's length is its number of distinct words."""

    texts: int
    length: float
    labels: int
    words: int

    @classmethod
    def of(cls, corpus: Corpus, labels: pl.Series) -> Self:
        rows = corpus.rows[corpus.rows >= 0]
        length = np.diff(corpus.counts.indptr)[rows].mean()
        return cls(texts=len(rows), length=length, labels=labels.drop_nulls().n_unique(), words=corpus.counts.shape[1])


TABLE_2 = {
    "stackoverflow": Statistics(texts=19_901, length=4.6, labels=20, words=2_607),
    "tagmynews": Statistics(texts=31_223, length=5.2, labels=7, words=6_391),
    "snippets": Statistics(texts=10_053, length=10.3, labels=8, words=4_004),
    YAHOO: Statistics(texts=19_027, length=4.1, labels=10, words=3_243),
}

# In thousandths: for each corpus, C_V and TU at K = 20, then at K = 50.
_TABLE_3 = {
    "lda": (353, 675, 352, 639, 355, 845, 352, 789, 389, 747, 396, 699, 327, 690, 334, 689),
    "btm": (377, 530, 378, 379, 412, 765, 415, 681, 426, 625, 420, 574, 389, 560, 392, 454),
    "dmm": (370, 561, 366, 409, 367, 788, 383, 742, 392, 590, 401, 585, 326, 628, 341, 595),
    "gpudmm": (372, 568, 362, 496, 378, 798, 391, 744, 405, 604, 409, 600, 332, 633, 351, 626),
    "seanmf": (371, 770, 368, 703, 397, 935, 415, 925, 439, 922, 436, 923, 346, 773, 361, 811),
    "nvdm": (386, 982, 376, 905, 458, 995, 421, 964, 434, 986, 391, 937, 387, 988, 370, 915),
    "gsm": (365, 658, 356, 482, 357, 807, 351, 612, 399, 781, 399, 649, 325, 668, 321, 470),
    "prodlda": (385, 926, 378, 868, 415, 969, 397, 929, 439, 811, 440, 653, 385, 968, 390, 885),
    "tmn": (423, 397, 420, 269, 464, 453, 428, 347, 465, 613, 427, 516, 343, 527, 322, 220),
    "vq-vae": (457, 303, 363, 435, 477, 693, 483, 444, 419, 737, 407, 447, 382, 423, 383, 463),
    "qtm": (412, 993, 390, 942, 499, 1000, 430, 975, 442, 999, 426, 957, 392, 997, 371, 956),
    "paper": (416, 998, 394, 953, 502, 1000, 432, 985, 442, 1000, 431, 968, 406, 997, 373, 977),
}
MODELS = (*_TABLE_3, "default")


def reported(cell: Cell) -> tuple[float, float] | None:
    """The C_V and the TU of the paper's Table 3."""
    if cell.model not in _TABLE_3 or cell.topics not in TOPICS:
        return None
    place = 4 * list(CORPORA).index(cell.corpus) + 2 * TOPICS.index(cell.topics)
    return _TABLE_3[cell.model][place] / 1000, _TABLE_3[cell.model][place + 1] / 1000


def setting(corpus: str, model: str, topics: int, seed: int = 0) -> Cell:
    """A cell of Table 3. Our own presets choose their min-df, as they do for users."""
    return Cell(corpus, model, topics, seed, "auto" if model in PRESETS and PRESETS[model].taught else MIN_DF)


@dataclass(frozen=True)
class Grid:
    corpora: Sequence[str]
    models: Sequence[str]
    topics: Sequence[int]
    seeds: int
    figure_topics: Sequence[int]  # Those of Figure 2, which has one seed.
    figure_min_dfs: Sequence[int]
    figure_models: Sequence[str] = FIGURE_MODELS

    @classmethod
    def choose(
        cls,
        corpora: Sequence[str] = (),
        models: Sequence[str] = (),
        topics: Sequence[int] = (),
        seeds: int | None = None,
        *,
        yahoo: bool = False,
        quick: bool = False,
        sparsity: bool = True,
    ) -> Self:
        """The whole grid or the quick one, where nothing else is given. `sparsity` adds the cells of Figure 2."""
        usual = [FIGURE_CORPUS] if quick else [*PUBLIC]
        corpora = list(dict.fromkeys(name.lower() for name in corpora)) or usual + [YAHOO] * yahoo
        for name in corpora:
            if name not in CORPORA:
                raise InputError(f"There is no corpus {name!r}: choose from {', '.join(CORPORA)}.")
        if YAHOO in corpora and not yahoo:
            raise InputError("Yahoo Answers is not public: give your copy as `yahoo` FILE.")
        models, topics, seeds = check_models(models or MODELS), topics or TOPICS[: 2 - quick], seeds or (3, 1)[quick]
        check_size(len(corpora) * len(models) * len(topics) * seeds)
        if not sparsity or FIGURE_CORPUS not in corpora:
            return cls(corpora, models, topics, seeds, (), ())
        if quick:
            return cls(corpora, models, topics, seeds, (10, 20), (5, 10), ("seanmf", "nvdm", "paper"))
        return cls(corpora, models, topics, seeds, FIGURE_TOPICS, FIGURE_MIN_DFS)

    @property
    def shown_topics(self) -> int:
        """The K of Table 4 and of the figures."""
        return max(self.topics)

    @property
    def shown_corpus(self) -> str:
        return FIGURE_CORPUS if FIGURE_CORPUS in self.corpora else self.corpora[0]

    def by_topics(self, model: str) -> list[Cell]:
        return [setting(FIGURE_CORPUS, model, topics) for topics in self.figure_topics]

    def by_min_df(self, model: str) -> list[Cell]:
        return [Cell(FIGURE_CORPUS, model, self.shown_topics, 0, min_df) for min_df in self.figure_min_dfs]

    def cells(self) -> list[Cell]:
        """One seed of everything comes first, so that a run that is cut short has whole tables."""
        table = [
            setting(corpus, model, topics, seed)
            for seed, model, corpus, topics in product(range(self.seeds), self.models[::-1], self.corpora, self.topics)
        ]
        drawn = [model for model in self.models[::-1] if model in self.figure_models]  # The slowest first.
        figure = [cell for model in drawn for cell in self.by_topics(model) + self.by_min_df(model)]
        return sorted(dict.fromkeys(table + figure), key=lambda cell: cell.seed)
