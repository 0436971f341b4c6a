"""Whether a candidate takes the champion's place: a pure function from scores to a decision."""

from collections.abc import Iterator
from dataclasses import dataclass

from nqtm.evaluation.comparison import Comparison, Quality

# A candidate is worse below this share of the champion's completion, or after these drops.
COMPLETION = 0.85
NOISE = 0.05
NPMI_DROP = 0.1
TU_DROP = 0.15

FEWEST = 200  # headlines, seen and new, to tell a flood by
FLOOD = 0.06  # of the window
VARIED = 4  # topics
ONE_SUBJECT_FLOOD = 0.2  # of the window, in fewer topics than that
NO_STRUCTURE = 0.35  # of the seen headlines' completion
FOREIGN = 0.35  # of the new headlines, in new subjects
MOVED_ON = 0.3  # of the champion's headlines still in the window
MOST = 0.8  # of a surge, in one hour or from one source
ONE_MATTER = 0.35  # of a surge, with the same new word


@dataclass(frozen=True)
class Verdict:
    promote: bool
    reasons: tuple[str, ...]
    refused: bool = False  # For a flaw of the model, and not because of how things stand.

    def __str__(self) -> str:
        return f"{'Promoted' if self.promote else 'Not promoted'}: {'; '.join(self.reasons)}."


def judge(comparison: Comparison, *, settings_changed: bool) -> Verdict:
    """Promote unless the candidate is degenerate, or worse under the same settings."""
    flaws = _degenerate(comparison.candidate)
    if comparison.champion is None:
        return Verdict(True, ("it is the first model", *(f"but {flaw}" for flaw in flaws)))
    if flaws:
        return Verdict(False, flaws, refused=True)
    if settings_changed:
        return Verdict(True, ("the settings changed, and the model is sound",))
    if flaws := (*_worse(comparison.candidate, comparison.champion), *_flooded(comparison)):
        return Verdict(False, flaws, refused=True)
    return Verdict(True, ("it is no worse than the champion on the same headlines",))


def _degenerate(model: Quality) -> tuple[str, ...]:
    checks = [
        (model.topics_in_use < model.topics / 2, f"only {model.topics_in_use} of its {model.topics} topics are in use"),
        (model.largest_topic > 0.5 + 0.9 / model.topics, f"one topic holds {model.largest_topic:.0%} of the headlines"),
        (model.tu < 0.25, f"its topics repeat each other (TU {model.tu:.2f})"),
    ]
    return tuple(reason for failed, reason in checks if failed)


def _worse(candidate: Quality, champion: Quality) -> Iterator[str]:
    for headlines, ours, theirs in [
        ("the headlines", candidate.completion, champion.completion),
        ("the headlines that both trained on", candidate.completion_seen, champion.completion_seen),
    ]:
        if ours is not None and theirs is not None and ours < min(COMPLETION * theirs, theirs - NOISE):
            yield f"it explains {headlines} less well than the champion (completion {ours:.2f} against {theirs:.2f})"
    if candidate.npmi < champion.npmi - NPMI_DROP:
        yield f"its topics are less coherent (NPMI {candidate.npmi:.2f} against {champion.npmi:.2f})"
    if candidate.tu < champion.tu - TU_DROP:
        yield f"its topics are less distinct (TU {candidate.tu:.2f} against {champion.tu:.2f})"


def _flooded(comparison: Comparison) -> Iterator[str]:
    """A model fits whatever it was trained on, so junk shows only beside the headlines that came before it."""
    seen, new, drift = comparison.candidate.completion_seen, comparison.candidate.completion_new, comparison.drift
    share = comparison.new / (comparison.seen + comparison.new)
    if seen is None or new is None or drift is None or min(comparison.seen, comparison.new) < FEWEST:
        return
    if share >= 2 * FLOOD and new < min(NO_STRUCTURE * seen, seen - 3 * NOISE):
        yield f"the new headlines read like words in no order (completion {new:.2f}; the earlier ones {seen:.2f})"
        return
    # Once the earlier headlines are mostly gone, the model must move on.
    if (surge := comparison.surge) is None or comparison.champion_kept < MOVED_ON:
        return

    def large(part: float, topics: int) -> bool:
        return part >= FOREIGN and part * share >= (FLOOD if topics >= VARIED else ONE_SUBJECT_FLOOD)

    at_once, one_matter = (surge.busiest_hour or 0) >= MOST, surge.common_word >= ONE_MATTER
    carried = surge.new_sources is not None and max(surge.new_sources, surge.largest_source or 0) < MOST
    # Reports of one event can be much alike, but then the stream's own sources carry them, and they take some time.
    vouched_for = one_matter and carried and not at_once
    dumped = at_once and (surge.new_sources or 0) >= MOST and not one_matter and drift.new_subject_topics >= VARIED
    if large(part := drift.new_subjects * surge.formulaic, surge.formulaic_topics) and not vouched_for:
        why = "keeps repeating the same few words"
    elif large(part := drift.new_subjects, drift.new_subject_topics) and dumped:
        why = "came all at once from a new source"
    else:
        return
    yield (
        f"a flood of {round(part * comparison.new):,} headlines has nothing in common with the earlier ones, "
        f"and {why} (`nqtm forget` removes them; `nqtm promote` accepts them)"
    )
