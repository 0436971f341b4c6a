"""A workspace's subjects, corrections and splits: reading them, changing them whole, and the subjects themselves."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import polars as pl

from nqtm.base.files import replacing
from nqtm.base.nearest import key_of, nearest
from nqtm.base.records import Record, Records
from nqtm.errors import InputError
from nqtm.inference.predictor import Topic
from nqtm.inference.steering import FILE, Kept, NamedSubject, Steering
from nqtm.store.headlines import Store
from nqtm.store.selection import still_stored
from nqtm.topics.assignments import first_unused_id, with_topics
from nqtm.topics.editing import UndoableEdits, checked_name, read_edits
from nqtm.workspace import Workspace

MOST_SUBJECTS = 1000
MEMBERS = 300


class SubjectSummary(Record, frozen=True):
    """`size` is that of its topic in the champion, and None until a retraining has given it one."""

    id: int
    name: str
    hints: list[str]
    corrections: int
    size: int | None


@dataclass
class Change:
    """A change under way. `steering` is saved when it ends well. `own` are the champion's topics, if there is one."""

    workspace: Workspace
    own: Sequence[Topic]
    edits: UndoableEdits
    steering: Steering
    registry_next_id: Callable[[], int]

    @cached_property
    def shown(self) -> dict[int, Topic]:
        """The topics as the user saw them before."""
        return {topic.id: topic for topic in self.edits.apply(self.own)}

    def names(self) -> dict[int, str]:
        """Of the topics that are shown, and of the subjects that are to come."""
        edits = self.edits
        coming = {edits.shown_id(one.id): edits.names.get(one.id, one.name) for one in self.steering.subjects}
        return coming | {topic.id: topic.name for topic in self.shown.values()}

    def new_id(self) -> int:
        self.steering = replace(self.steering, next_id=max(self.steering.next_id, self._unused_id) + 1)
        return self.steering.next_id - 1

    def add_subject(self, subject: NamedSubject) -> None:
        subjects = {one.id: one for one in self.steering.subjects} | {subject.id: subject}
        if len(subjects) > MOST_SUBJECTS:
            raise InputError(f"That would make more than {MOST_SUBJECTS:,} subjects: check the column of names.")
        self.steering = replace(self.steering, subjects=list(subjects.values()))

    def keep(self, topics: Iterable[Topic]) -> None:
        """Note these topics with some of the rows that they have now, by which a later model can find them again."""
        new = {topic.id: topic for topic in topics if topic.id not in self.steering.kept}
        rows = with_topics(self.workspace, Store(self.workspace).scan().select("id"))
        # An id is a hash, so the lowest are a fair sample.
        members = rows.filter(pl.col("topic").is_in(list(new))).group_by("topic").agg(pl.col("id").bottom_k(MEMBERS))
        found = dict(members.collect().iter_rows())
        kept = {id: Kept(replace(topic, examples=[]), sorted(found.get(id, []))) for id, topic in new.items()}
        self.steering = replace(self.steering, kept=self.steering.kept | kept)

    @cached_property
    def _unused_id(self) -> int:
        return max(first_unused_id(self.workspace), self.registry_next_id())


@contextmanager
def changing(workspace: Workspace, own: Sequence[Topic], registry_next_id: Callable[[], int]) -> Iterator[Change]:
    """Whoever asks for new ids holds the "pipeline" lock, since a run gives out ids too."""
    with workspace.lock("edits"):
        edits = read_edits(workspace)
        yield (change := Change(workspace, own, edits, edits.steering, registry_next_id))
        after = change.steering
        needed = {*staying(after), *(subject.id for subject in after.subjects)}
        after = replace(after, kept={topic: kept for topic, kept in after.kept.items() if topic in needed})
        if after != edits.steering:
            with replacing(workspace.steering / FILE) as draft:
                after.save(draft)


def staying(steering: Steering) -> list[int]:
    """The discovered topics that later models must have too.

    Those are the parts of a split and the topics that texts were moved to. A topic that lost texts to a new subject
    stays as well, or that subject would take its place.
    """
    new = {subject.id for subject in steering.subjects if subject.from_sheet}
    ids = {*chain(*steering.splits.values()), *(correction.topic for correction in steering.corrections)}
    ids |= {one.was for one in steering.corrections if one.topic in new and one.was is not None}
    return sorted(ids & steering.kept.keys() - steering.splits.keys() - {subject.id for subject in steering.subjects})


def add_subjects(change: Change, subjects: Mapping[str, Sequence[str]]) -> list[int]:
    """Their ids. A subject that is there gains the hints, and a topic that has the name becomes the subject."""
    ids = {key_of(subject.name): subject.id for subject in change.steering.subjects}
    ids |= {key_of(name): topic for topic, name in change.names().items()}
    added = []
    for given, hints in subjects.items():
        if not (name := checked_name(given)):
            raise InputError("A subject needs a name.")
        if key_of(name) not in ids:
            ids[key_of(name)] = change.new_id()
        added.append(topic := ids[key_of(name)])
        known = next((one for one in change.steering.subjects if one.id == topic), None)
        if known is None and topic in change.shown:
            change.keep([change.shown[topic]])
        known = known or NamedSubject(topic, name, [])
        hints = [*known.hints, *filter(None, (" ".join(hint.split()) for hint in hints))]
        change.add_subject(replace(known, hints=list(dict.fromkeys(hints))))
    return list(dict.fromkeys(added))


def remove_subjects(change: Change, names: Iterable[str | int]) -> Records[SubjectSummary]:
    """By their names or their ids. The corrections that lead to them go too."""
    before = subject_summaries(change.edits, change.own)
    known = {str(one.id): one.id for one in before} | {key_of(one.name): one.id for one in change.steering.subjects}
    known |= {key_of(one.name): one.id for one in before}
    ids = set()
    for name in names:
        if key_of(str(name)) not in known:
            raise InputError(f"There is no subject {name!r}: {nearest(str(name), (one.name for one in before))}.")
        ids.add(name if isinstance(name, int) else known[key_of(name)])
    subjects = [subject for subject in change.steering.subjects if subject.id not in ids]
    corrections = [correction for correction in change.steering.corrections if correction.topic not in ids]
    change.steering = replace(change.steering, subjects=subjects, corrections=corrections)
    return Records(summary for summary in before if summary.id in ids)


def subject_summaries(edits: UndoableEdits, own: Sequence[Topic]) -> Records[SubjectSummary]:
    sizes, corrected = {topic.id: topic.size for topic in own}, list(edits.steering.by_text().values())
    return Records(
        SubjectSummary(
            id=subject.id,
            name=edits.names.get(subject.id, subject.name),
            hints=subject.hints,
            corrections=corrected.count(subject.id),
            size=sizes.get(subject.id),
        )
        for subject in edits.steering.subjects
    )


def drop_forgotten(workspace: Workspace) -> bool:
    """A correction holds its text, and so must go when the user forgets that. Say whether any did."""
    with changing(workspace, (), int) as change:
        corrections = change.steering.corrections
        left = still_stored(workspace, [one.text for one in corrections if one.stored]) if corrections else set()
        change.steering = replace(
            change.steering, corrections=[c for c in corrections if not c.stored or c.text in left]
        )
    return change.steering.corrections != corrections
