import sys

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from nqtm import NQTM, InputError
from nqtm.fitting.embeddings import Embedder, lasting_sample

# Made up. No two texts share a word, so only their meaning can sort them.
ANIMALS = "dog barks, puppy whines, cat purrs, kitten naps, horse gallops, cow grazes, sheep bleats, rabbit hops"
MONEY = (
    "bank lends, stocks slump, inflation rises, investors sell, mortgage rates, tax bill, bond yields, profit margin"
)
TEXTS = f"{ANIMALS}, {MONEY}".split(", ")


@pytest.fixture
def encoded(monkeypatch):
    """The texts that reach a stand-in for the transformer, whose vectors hold each text's length."""
    texts = []

    def encode(self, part):
        texts.extend(part)
        return np.array([[len(text), 1] for text in part], np.float16)

    monkeypatch.setattr(Embedder, "_encode", encode)
    return texts


def test_the_semantic_preset_sorts_by_meaning_and_then_needs_no_transformer(tmp_path, monkeypatch):
    pytest.importorskip("sentence_transformers", reason="needs the semantic extra")
    model = NQTM(2, preset="semantic", random_state=0, cache_dir=tmp_path / "cache").fit(TEXTS)
    model.save(tmp_path / "model")

    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert adjusted_rand_score([0] * 8 + [1] * 8, NQTM.load(tmp_path / "model").predict(TEXTS)) == 1
    assert NQTM(**model.get_params()).fit(TEXTS).topics_ == model.topics_


def test_a_folder_that_holds_no_embedding_model_is_refused(tmp_path):
    pytest.importorskip("sentence_transformers", reason="needs the semantic extra")
    for folder in tmp_path, tmp_path / "missing":
        with pytest.raises(InputError, match="cannot be loaded"):
            Embedder(str(folder)).embed(TEXTS)


def test_a_static_embedding_model_serves(tmp_path):
    library = pytest.importorskip("sentence_transformers", reason="needs the semantic extra")
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer, models, pre_tokenizers

    tokenizer = Tokenizer(models.WordLevel({"?": 0, "dog": 1, "bank": 2}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    static = StaticEmbedding(tokenizer, embedding_weights=np.eye(3, dtype=np.float32))
    library.SentenceTransformer(modules=[static]).save(str(tmp_path), create_model_card=False)
    assert Embedder(str(tmp_path)).embed(["dog", "bank"]).tolist() == [[0, 1, 0], [0, 0, 1]]


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InputError, match=r"run pip install .*\[semantic\]"):
        NQTM(2, preset="semantic").fit(TEXTS)


def test_only_new_texts_are_embedded(tmp_path, encoded):
    Embedder("model", tmp_path).embed(["aaa", "b", "aaa"])
    vectors = Embedder("model", tmp_path).embed(["cc", "aaa", "b"])
    assert vectors[:, 0].tolist() == [2, 3, 1]
    assert encoded == ["b", "aaa", "cc"]


def test_another_model_a_changed_one_and_a_damaged_cache_embed_again(tmp_path, encoded):
    (tmp_path / "model").mkdir()
    for model, weights in [("name", ""), (tmp_path / "model", "old"), (tmp_path / "model", "new")]:
        (tmp_path / "model" / "weights").write_text(weights)
        Embedder(str(model), tmp_path / "cache").embed(["a"])
    for file in (tmp_path / "cache").glob("*/*"):
        file.write_bytes(b"cut")
    assert Embedder("name", tmp_path / "cache").embed(["a"]).tolist() == [[1, 1]]
    assert encoded == ["a"] * 4


def test_the_sample_of_a_grown_corpus_takes_in_only_new_texts():
    texts = [f"text {number}" for number in range(1200)]
    old, new = ({part[row] for row in lasting_sample(part, 100)} for part in (texts[:1000], texts[::-1]))
    assert len(new) == 100
    assert new - old <= set(texts[1000:])
