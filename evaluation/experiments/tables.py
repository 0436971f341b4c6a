"""The paper's tables as they came out here, beside what it reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from pydantic import Field

from nqtm.base.markup import escape
from nqtm.evaluation.experiments import paper
from nqtm.evaluation.experiments.grid import Cell, title
from nqtm.evaluation.experiments.results import Group, Result, Results, by_setting, short

# The subjects of the paper's examples, each by words that a topic about it would hold.
EXAMPLES = {"stackoverflow": ("mac osx", "qt widget"), "snippets": ("movie movies", "intel processor")}
EXAMPLE_MODELS = ("dmm", "gpudmm", "seanmf", "nvdm", "prodlda", "paper", "default")
EXAMPLE_WORDS = 8
MOST_EXAMPLES = 2


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        body = "".join(f"| {' | '.join(escape(str(cell)) for cell in line)} |\n" for line in lines)
        return f"### {self.title}\n\n{body}"


def table_2(statistics: Mapping[str, paper.Statistics]) -> Table:
    forms = {"texts": ",", "length": ".1f", "labels": "", "words": ","}
    rows = [
        [paper.CORPORA[corpus]]
        + [
            f"{getattr(ours, name):{form}} ({getattr(paper.TABLE_2[corpus], name):{form}})"
            for name, form in forms.items()
        ]
        for corpus, ours in statistics.items()
    ]
    return Table("Table 2: the corpora (the paper's)", ["Corpus", "Texts", "Length", "Labels", "Words"], rows)


def table_3(grid: paper.Grid, groups: Mapping[Cell, Group]) -> list[Table]:
    """A table for each corpus and K, with random words of the first model's vocabulary as its last row."""
    header = ["Model", "Seeds", "C_V γ=1", "C_V γ=2", "Paper's C_V", "TU", "Paper's TU", "NPMI", "NMI"]
    header += ["Coverage", "In use", "Seconds"]
    tables = []
    for corpus, topics in product(grid.corpora, grid.topics):
        found = [groups[cell] for model in grid.models if (cell := paper.setting(corpus, model, topics)) in groups]
        if found:
            c_v, squared, npmi = (short(found[0].mean(f"random_{name}")) for name in ("c_v", "c_v_gamma_2", "npmi"))
            chance = ["random words", "", c_v, squared, "", "", "", npmi, "", "", "", ""]
            tables.append(Table(f"Table 3: {paper.CORPORA[corpus]}, K = {topics}", header, [*map(_row, found), chance]))
    return tables


def _row(group: Group) -> list[object]:
    their_c_v, their_tu = map(short, figures) if (figures := paper.reported(group.cell)) else ("", "")
    return [
        title(group.cell.model),
        len(group.results),
        *(group.shown("c_v"), group.shown("c_v_gamma_2"), their_c_v),
        *(group.shown("tu"), their_tu, group.shown("npmi"), group.shown("nmi")),
        short(group.mean("coverage")),
        round(group.mean("topics_in_use")),
        round(group.mean("seconds")),
    ]


def table_4(grid: paper.Grid, groups: Mapping[Cell, Group]) -> list[Table]:
    """For each subject, how many of a model's topics hold one of its words, and the first of them."""
    rows = []
    for corpus, subjects in EXAMPLES.items():
        for subject, model in product(subjects, EXAMPLE_MODELS):
            if group := groups.get(paper.setting(corpus, model, grid.shown_topics)):
                about = _topics_about(subject.split(), group.results[0])
                shown = " / ".join(" ".join(words[:EXAMPLE_WORDS]) for words in about[:MOST_EXAMPLES])
                rows.append([subject, title(model), len(about), shown])
    heading = f"Table 4: topics that hold a subject's words, K = {grid.shown_topics}"
    return [Table(heading, ["Subject", "Model", "Topics", "The nearest"], rows)] if rows else []


def _topics_about(subject: list[str], result: Result) -> list[list[str]]:
    def nearness(words: list[str]) -> float:
        return sum(1 / (1 + words.index(word)) for word in subject if word in words)

    return sorted(filter(nearness, result.words), key=nearness, reverse=True)


class Reproduction(Results, frozen=True):
    """What `nqtm reproduce` found."""

    corpora: dict[str, paper.Statistics]
    grid: paper.Grid = Field(exclude=True)

    def tables(self) -> list[Table]:
        groups = by_setting(self.results)
        return [table_2(self.corpora), *table_3(self.grid, groups), *table_4(self.grid, groups)]

    def notes(self) -> list[str]:
        return [
            f"Coherence is of the top 15 words on {self.scored_on}, with no floor; ± is the standard deviation over "
            "seeds. The paper scored C_V on all of Wikipedia, so its C_V cannot be set against these. Its TU can."
        ]
