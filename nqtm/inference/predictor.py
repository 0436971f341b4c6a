"""A stored model's answers for raw texts."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from safetensors.numpy import load_file, save
from threadpoolctl import threadpool_limits

from .encoder import Encoder, Floats, Inputs
from .texts import as_texts
from .tokenizer import BATCH, Tokens
from .vectorizer import Vectorizer, batches_of, side_by_side
from .vectors import REQUIREMENTS, vectors_of

FORMAT = 2  # of the two files below. It added the word vectors' layer, typicality, clarity, themes and `outliers`.
TOPICS_FILE = "topics.json"
ENCODER_FILE = "encoder.safetensors"
NO_TOPIC = -1
MIXED = 0.45  # A topic of less clarity is called mixed.
_TYPICAL = "typical."  # before the names of `Typical`'s arrays in the encoder's file


@dataclass(frozen=True)
class Topic:
    """`words` and `examples` come best first. `size` counts the texts given for training, repeats included.

    `clarity` goes from 0, for texts that have little in common, to 1 for one clear subject. `theme` names the group
    of like topics that it is in. Release 0.1.0 had neither.
    """

    id: int
    name: str
    words: list[str]
    size: int
    examples: list[str]
    clarity: float | None = None
    theme: str | None = None

    @property
    def mixed(self) -> bool:
        """Whether it is likely to hold several subjects, or none."""
        return self.clarity is not None and self.clarity < MIXED

    @property
    def clarity_text(self) -> str:
        """Such as "0.82" or "0.31 mixed"."""
        return "" if self.clarity is None else f"{self.clarity:.2f}{' mixed' * self.mixed}"


@dataclass(frozen=True)
class Typical:
    """How well the training texts fitted their topics. A text's fit is its cosine to its topic's mean meaning.

    A model without word vectors has no `centroids`, and goes by its confidence and by how many words it knows.
    """

    quantiles: Floats  # of the training texts' fits, evenly from the least to the best
    unlike: Floats  # one number: under 5% of new texts of the same kind would fit worse
    centroids: Floats | None = None  # topics × dimensions


class Assignment(NamedTuple):
    """For each text: its topic's id, and that topic's share of it. A text with no topic has -1 and 0."""

    topic: NDArray[np.int64]
    confidence: Floats


@dataclass(frozen=True)
class Predictor:
    """`topics` has one entry for each output of the encoder, in order."""

    vectorizer: Vectorizer
    encoder: Encoder
    topics: list[Topic]
    typical: Typical | None = None
    outliers: float = 0.0  # A text whose typicality is under this gets no topic.

    @property
    def requirements(self) -> list[str]:
        """The distributions that this model needs, beside those that all do."""
        of_vectors = REQUIREMENTS if self.encoder.w0 is not None else ()
        return [*of_vectors, *(["nltk"] if self.vectorizer.tokenizer.style == "nltk" else [])]

    def with_outliers(self, share: float) -> Self:
        if share and self.typical is None:
            raise ValueError("This model is of release 0.1.0, and cannot tell `outliers`: retrain it first.")
        return replace(self, outliers=share)

    def outputs(self, texts: pl.Series) -> tuple[NDArray[np.int64], Floats]:
        """Each text's place in `topics`, outlier or not, and its confidence: -1 and 0 with no known word."""
        return self.fit_of(self.read(texts))[:2]

    def assign(self, texts: Iterable[Any]) -> Assignment:
        return self.assign_with_typicality(texts)[0]

    def assign_with_typicality(self, texts: Iterable[Any]) -> tuple[Assignment, Floats | None]:
        """A text's typicality is the share of training texts that are less typical. Release 0.1.0 had none."""
        outputs, confidence, fit = self.fit_of(self.read(as_texts(texts)))
        ids = np.array([*(topic.id for topic in self.topics), NO_TOPIC], np.int64)  # The output -1 finds the last.
        if self.typical is None:
            return Assignment(ids[outputs], confidence), None
        typicality = self.typicality(fit)
        outputs[typicality < self.outliers] = NO_TOPIC
        return Assignment(ids[outputs], confidence * (outputs >= 0)), typicality

    def distributions(self, texts: Iterable[Any]) -> Floats:
        """Texts × topics, with rows that sum to 1."""
        inputs = self.read(as_texts(texts))
        result = np.empty((len(inputs), len(self.topics)), np.float32)
        for rows, theta, _ in self.encoder.distributions(inputs):
            result[rows] = theta
        return result

    def read(self, texts: pl.Series) -> Inputs:
        if self.encoder.w0 is None:
            return Inputs(self.vectorizer.transform(texts))
        parts = side_by_side(self.vectorizer.tokenizer.tokenize, batches_of(texts))
        return inputs_of(self.vectorizer.count_all(parts), Tokens.joined(parts))

    def fit_of(self, inputs: Inputs) -> tuple[NDArray[np.int64], Floats, Floats]:
        """Each text's output, that output's share, and how well the text fits it: -1, 0 and -1 with no known word."""
        if len(inputs) <= BATCH:
            return self._fit_of(inputs)
        with threadpool_limits(1, "blas"):  # Its threads would fight ours for the cores.
            parts = side_by_side(lambda at: self._fit_of(inputs[at : at + BATCH]), range(0, len(inputs), BATCH))
        outputs, share, fit = map(np.concatenate, zip(*parts, strict=True))
        return outputs, share, fit

    def _fit_of(self, inputs: Inputs) -> tuple[NDArray[np.int64], Floats, Floats]:
        outputs = np.empty(len(inputs), np.int64)
        share, fit = np.empty((2, len(inputs)), np.float32)
        centroids = self.typical.centroids if self.typical else None
        for rows, theta, meanings in self.encoder.distributions(inputs):
            outputs[rows], share[rows] = theta.argmax(1), theta.max(1)
            if meanings is not None and centroids is not None:
                fit[rows] = np.einsum("ij,ij->i", meanings, centroids[outputs[rows]])
            else:
                words = np.diff(inputs.counts.indptr)[rows]
                fit[rows] = share[rows] * words / (words + 1)
        unknown = ~inputs.known()
        outputs[unknown], share[unknown], fit[unknown] = NO_TOPIC, 0, -1
        return outputs, share, fit

    def typicality(self, fit: Floats) -> Floats:
        assert self.typical is not None
        quantiles = self.typical.quantiles
        return (np.searchsorted(quantiles, fit) / len(quantiles)).astype(np.float32)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.vectorizer.save(folder)
        typical = vars(self.typical) if self.typical else {}
        arrays = vars(self.encoder) | {_TYPICAL + name: part for name, part in typical.items()}
        (folder / ENCODER_FILE).write_bytes(save({name: part for name, part in arrays.items() if part is not None}))
        document = {"format": FORMAT, "outliers": self.outliers, "topics": [asdict(topic) for topic in self.topics]}
        (folder / TOPICS_FILE).write_text(json.dumps(document, ensure_ascii=False, indent=1), encoding="utf-8")

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        folder = Path(folder)
        document, arrays = _read_document(folder), load_file(folder / ENCODER_FILE)
        typical = {name.removeprefix(_TYPICAL): arrays.pop(name) for name in list(arrays) if name.startswith(_TYPICAL)}
        topics = [Topic(**topic) for topic in document["topics"]]
        extras = Typical(**typical) if typical else None, document.get("outliers", 0.0)
        return cls(Vectorizer.load(folder), Encoder(**arrays), topics, *extras)


def inputs_of(counts: Any, tokens: Tokens | None) -> Inputs:
    """With `tokens`, for an encoder that knows words from outside."""
    if tokens is None:
        return Inputs(counts)
    found = vectors_of(tokens.forms)
    return Inputs(counts, tokens.matrix(np.float32), found.vectors, found.telling)


def read_topics(folder: Path) -> list[Topic]:
    """A stored model's topics, without its weights."""
    return [Topic(**topic) for topic in _read_document(folder)["topics"]]


def _read_document(folder: Path) -> dict[str, Any]:
    document: dict[str, Any] = json.loads((folder / TOPICS_FILE).read_text(encoding="utf-8"))
    if document["format"] > FORMAT:
        raise ValueError(
            f"The model in {folder} has format {document['format']}, and this nqtm reads formats up to {FORMAT}: "
            "upgrade nqtm."
        )
    return document
