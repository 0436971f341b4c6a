"""Which setting of a sweep to use. Labels have no say, so the advice is the same for texts that lack them."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from pydantic import BaseModel
from sklearn.metrics import adjusted_rand_score

from nqtm.evaluation.baselines.problem import Integers
from nqtm.evaluation.experiments.grid import Cell
from nqtm.evaluation.experiments.results import Group, short
from nqtm.evaluation.experiments.tables import Table


class Setting(BaseModel, frozen=True):
    """One model at one K. The scores are means over its seeds."""

    cell: Cell  # With the seed that agrees most with the others.
    seeds: int
    coherence: float  # NPMI above that of random words.
    tu: float
    agreement: float | None  # The adjusted Rand index of two seeds' topics for the texts. None for one seed.
    merit: float


class Recommendation(BaseModel, frozen=True):
    settings: list[Setting]
    pick: Cell | None  # A preset, since a baseline cannot be registered.
    advice: list[str]


def recommend(groups: Sequence[Group], topics: Mapping[Cell, Integers]) -> Recommendation:
    """`topics` holds each cell's topic for each text."""
    settings = [_setting(group, topics) for group in groups]
    ranked = sorted(settings, key=lambda setting: (-setting.merit, setting.cell.topics))
    best = next((setting for setting in ranked if setting.cell.baseline is None), None)
    if best is None:
        return Recommendation(settings=settings, pick=None, advice=["There is no pick, since no preset was trained."])
    pick = best.cell
    advice = [f"Recommended: `preset` {pick.model} `topics` {pick.topics} `seed` {pick.seed}."]
    if best.coherence <= 0:
        advice.append("Its topics are no more coherent than random words: add texts, or check the reference.")
    if ranked[0] is not best:
        advice.append(f"The baseline {ranked[0].cell.model} does better, at K = {ranked[0].cell.topics}.")
    tried = sorted(setting.cell.topics for setting in settings if setting.cell.model == pick.model)
    if len(tried) > 1 and pick.topics in (tried[0], tried[-1]) and pick.topics > 2:
        more = "more" if pick.topics == tried[-1] else "fewer"
        advice.append(f"That is the edge of the grid, so {more} topics may do better still.")
    if best.agreement is None:
        advice.append("One seed cannot show whether the topics come back: give `seeds` 3.")
    return Recommendation(settings=settings, pick=pick, advice=advice)


def _setting(group: Group, topics: Mapping[Cell, Integers]) -> Setting:
    cells = [result.cell for result in group.results]
    pairs = np.zeros((len(cells), len(cells)))
    kept = topics[cells[0]] >= 0
    for first, second in combinations(range(len(cells)), 2):
        agreed = adjusted_rand_score(topics[cells[first]][kept], topics[cells[second]][kept])
        pairs[first, second] = pairs[second, first] = agreed
    agreement = pairs.sum() / (len(cells) * (len(cells) - 1)) if len(cells) > 1 else None
    coherence, tu = group.mean("npmi") - group.mean("random_npmi"), group.mean("tu")
    return Setting(
        cell=cells[pairs.sum(1).argmax()],
        seeds=len(cells),
        coherence=coherence,
        tu=tu,
        agreement=agreement,
        # A product, so that topics cannot make up for lacking one virtue by having much of another.
        merit=max(coherence, 0) * tu * (1 if agreement is None else max(agreement, 0)),
    )


def sweep_table(groups: Sequence[Group], recommendation: Recommendation) -> Table:
    header = ["Model", "K", "Seeds", "C_V", "NPMI", "Above random", "TU", "Agreement", "Merit", "NMI", "Seconds", ""]
    rows = [
        [
            *(setting.cell.model, setting.cell.topics, setting.seeds),
            *(group.shown("c_v"), group.shown("npmi"), short(setting.coherence), group.shown("tu")),
            "" if setting.agreement is None else short(setting.agreement),
            *(short(setting.merit), group.shown("nmi"), round(group.mean("seconds"))),
            "pick" if setting.cell == recommendation.pick else "",
        ]
        for group, setting in zip(groups, recommendation.settings, strict=True)
    ]
    return Table("The sweep", header, rows)
