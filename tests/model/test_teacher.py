import numpy as np
import pytest
import torch
from scipy.cluster.hierarchy import fcluster, ward
from sklearn.metrics import adjusted_rand_score
from torch.nn.functional import normalize

from nqtm.model.dense import dense_counts
from nqtm.model.device import Randomness
from nqtm.model.fitting import Embeddings, fit_network
from nqtm.model.presets import PRESETS
from nqtm.model.teacher import views
from nqtm.model.teacher.clustering import Tree, cluster
from nqtm.model.teacher.views import focus, standardised

CPU = torch.device("cpu")


def topics_of(counts, n_topics, **options):
    return fit_network(counts, n_topics, PRESETS["default"], 0, CPU, **options).encoder.likeliest(counts)[0]


def test_bags_behave_as_their_dense_matrix(planted, bags):
    dense, rows = torch.tensor(planted()[0].toarray()), np.array([5, 3, 599, 3])
    torch.testing.assert_close(dense_counts(bags.take(rows)), dense[rows])
    torch.testing.assert_close(dense_counts(bags.T), dense.T)
    torch.testing.assert_close(bags @ dense.T, dense @ dense.T)
    torch.testing.assert_close(torch.cat([dense_counts(batch) for _, batch in bags.batches(599)]), dense)
    assert [len(batch) for _, batch in bags.batches(599)] == [300, 300]


def test_a_mixture_scores_a_text_as_if_it_were_left_out(bags):
    bags = bags.take(np.arange(30))
    clusters, counts = Randomness(0, CPU).integers(3, 30, 2), dense_counts(bags)
    expected = torch.empty(30, 2, 3)
    for text, run, group in np.ndindex(30, 2, 3):
        others = (clusters[:, run] == group) & (torch.arange(30) != text)
        words = counts[others].sum(0) + views.WORD_PRIOR
        prior = (others.sum() + views.CLUSTER_PRIOR).log()
        expected[text, run, group] = counts[text] @ (words / words.sum()).log() + prior
    torch.testing.assert_close(views.log_scores(bags, clusters, 3), expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("n_clusters", [2, 7, 30])
def test_the_tree_is_wards(n_clusters):
    view = normalize(Randomness(0, CPU).normal(60, 5))
    found = Tree.grow(view, 60, Randomness(0, CPU)).cut(n_clusters)
    assert adjusted_rand_score(found, fcluster(ward(view), n_clusters, "maxclust")) == 1


def test_no_cluster_is_empty_even_among_equal_rows():
    view = torch.eye(3).repeat(10, 1)
    assert len(cluster(view, 7, Randomness(0, CPU)).unique()) == 7


def test_words_of_every_topic_have_the_least_focus(planted, bags):
    view = standardised(torch.eye(4)[planted()[1]])
    weights = focus(bags, view)
    assert weights[:10].max() < 0.05 < 0.7 < weights[10:].min()


@pytest.mark.parametrize("n_topics", [2, 5, 14])
def test_planted_topics_and_their_number_are_found(planted, n_topics):
    counts, truth = planted(n_texts=700, n_topics=n_topics)
    assert adjusted_rand_score(truth, topics_of(counts, None)) > 0.98


def test_texts_outside_the_teachers_sample_get_their_topics_too(planted, monkeypatch):
    monkeypatch.setattr("nqtm.model.fitting.TEACHER_TEXTS", 200)
    counts, truth = planted()
    assert adjusted_rand_score(truth, topics_of(counts, 4)) > 0.98


def test_embeddings_join_topics_that_share_no_word(planted):
    counts, truth = planted(n_topics=6)
    for subjects in truth % 2, truth // 3:
        vectors = np.eye(8, dtype=np.float32)[subjects] + np.random.default_rng(0).normal(0, 0.1, (600, 8))
        embeddings = Embeddings(np.arange(600), vectors.astype(np.float32))
        assert adjusted_rand_score(subjects, topics_of(counts, 2, embeddings=embeddings)) > 0.98


def test_a_fit_leaves_the_global_generators_alone(planted):
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    topics_of(planted(n_texts=40)[0], 2)
    assert torch.equal(before[0], torch.get_rng_state())
    assert np.array_equal(before[1], np.random.get_state()[1])
