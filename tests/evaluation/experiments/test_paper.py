import pytest

from nqtm.errors import InputError
from nqtm.evaluation.experiments.figures import figure_2, figure_3
from nqtm.evaluation.experiments.grid import Cell
from nqtm.evaluation.experiments.paper import Grid, reported, setting
from nqtm.evaluation.experiments.results import Result, by_setting
from nqtm.evaluation.experiments.tables import table_3, table_4


def result(cell, tu, words=()):
    names = ["c_v", "c_v_gamma_2", "npmi"]
    metrics = dict.fromkeys(names, 0.4) | {f"random_{name}": -0.2 for name in names}
    metrics |= {"tu": tu, "coverage": 1, "topics_in_use": 19, "seconds": 3.4}
    return Result(cell=cell, metrics=metrics, words=[topic.split() for topic in words], tu_by_epoch=[0.5, tu])


def test_the_papers_figures_are_found_by_corpus_and_k():
    assert reported(setting("stackoverflow", "paper", 20)) == (0.416, 0.998)
    assert reported(setting("snippets", "prodlda", 50)) == (0.440, 0.653)
    assert reported(setting("yahoo", "tmn", 50)) == (0.322, 0.220)
    assert reported(setting("snippets", "default", 50)) is reported(setting("snippets", "lda", 30)) is None


def test_the_whole_grid_has_each_cell_once_and_one_seed_of_everything_first():
    cells = Grid.choose().cells()
    table, figure = 13 * 3 * 2, 4 * (3 + 3)
    assert len(set(cells)) == len(cells) == 3 * table + figure
    assert {cell.seed for cell in cells[: table + figure]} == {0}
    assert {cell.min_df for cell in cells if cell.model == "default"} == {"auto"}
    assert len(Grid.choose(yahoo=True, sparsity=False).cells()) == 13 * 4 * 2 * 3


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"corpora": ["yahoo"]}, "`yahoo` FILE"),
        ({"corpora": ["reuters"]}, "no corpus 'reuters'"),
        ({"models": ["bert"]}, "no model 'bert'"),
        ({"seeds": 10**9}, "the limit is 10,000"),
    ],
)
def test_a_bad_grid_is_refused(choice, cause):
    with pytest.raises(InputError, match=cause):
        Grid.choose(**choice)


def test_table_3_has_mean_and_spread_beside_the_paper_and_leaves_out_figure_2():
    results = [result(setting("stackoverflow", "paper", 50, seed), tu) for seed, tu in enumerate([0.9, 0.94, 0.98])]
    results.append(result(Cell("stackoverflow", "paper", 50, 0, 10), 0.1))
    (table,) = table_3(Grid.choose(), by_setting(results))
    row = dict(zip(table.header, table.rows[0], strict=True))
    assert (row["Model"], row["Seeds"], row["TU"], row["Paper's TU"]) == ("NQTM", 3, ".940 ± .040", ".953")
    assert "| random words |  | -.200 |" in table.markdown()


def test_table_4_counts_the_topics_that_share_a_subject():
    found = result(setting("stackoverflow", "dmm", 50), 1, ["file app mac", "sql table", "osx mac <b>|"])
    (table,) = table_4(Grid.choose(), by_setting([found]))
    assert table.rows == [["mac osx", "DMM", 2, "osx mac <b>| / file app mac"], ["qt widget", "DMM", 0, ""]]
    assert r"osx mac \<b\>\| /" in table.markdown()


def test_the_figures_draw_what_was_trained_and_nothing_else():
    grid = Grid.choose()
    results = [result(cell, 1 / cell.topics) for cell in grid.by_topics("paper")]
    groups = by_setting([*results, result(Cell("stackoverflow", "paper", 50, 0, 10), 0.7)])
    by_k, by_min_df = (figure_2(grid, groups).axes[place].lines[0].get_xydata().tolist() for place in (2, 5))
    assert by_k == [[k, 1 / k] for k in grid.figure_topics]
    assert by_min_df == [[5, 0.02], [10, 0.7]]
    assert figure_3(grid, groups).axes[0].lines[0].get_xydata().tolist() == [[1, 0.5], [2, 0.02]]
    assert figure_2(grid, {}) is figure_3(grid, {}) is None
