"""Judging any model's topics: coherence on a reference corpus, diversity, and agreement with labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nqtm.evaluation.coherence.measures import MEASURES, Measure
from nqtm.evaluation.labels import Agreement, agreement
from nqtm.evaluation.reference.index import Reference, reference_from_texts
from nqtm.evaluation.reference.opening import open_reference, reference_fingerprint
from nqtm.evaluation.scoring import Assessment, Score, Scorecard, TopicAssessment, assess, score_topics, topic_coherence
from nqtm.evaluation.topic_files import read_topics, write_topics

if TYPE_CHECKING:
    from nqtm.evaluation.reference.build import build_reference

__all__ = [
    "MEASURES",
    "Agreement",
    "Assessment",
    "Measure",
    "Reference",
    "Score",
    "Scorecard",
    "TopicAssessment",
    "agreement",
    "assess",
    "build_reference",
    "open_reference",
    "read_topics",
    "reference_fingerprint",
    "reference_from_texts",
    "score_topics",
    "topic_coherence",
    "write_topics",
]


def __getattr__(name: str) -> Any:
    # On first use, so that scoring does not wait for the readers of corpora to load.
    if name == "build_reference":
        return import_module("nqtm.evaluation.reference.build").build_reference
    raise AttributeError(f"module 'nqtm.evaluation' has no attribute {name!r}")
