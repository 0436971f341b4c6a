import pytest
from hypothesis import given
from hypothesis import strategies as st

from nqtm import InputError
from nqtm.inference.predictor import Topic
from nqtm.topics.editing import UndoableEdits as Edits
from nqtm.topics.editing import change_edits, hidden, merged, named, read_edits, unmerged
from nqtm.workspace import Workspace

TOPICS = [Topic(number, f"topic {number}", [f"word{number}"], number + 1, []) for number in range(6)]


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5))))
def test_any_series_of_merges_joins_just_those_topics(pairs):
    edits, groups = Edits(), {topic.id: {topic.id} for topic in TOPICS}
    for first, second in pairs:
        if second not in groups[first]:
            edits = merged(edits, [first, second])
            groups |= dict.fromkeys(joined := groups[first] | groups[second], joined)
    for topic in edits.apply(TOPICS):
        assert topic.size == sum(member + 1 for member in groups[topic.id])
        assert {edits.shown_id(member) for member in groups[topic.id]} == {topic.id}


def test_a_merged_topic_keeps_its_id_and_name_when_its_first_part_ends():
    edits = named(merged(Edits(), [0, 3]), 3, "Both")
    assert [(topic.id, topic.name) for topic in edits.apply(TOPICS[3:4])] == [(0, "Both")]


def test_edits_are_stored_as_typed_and_a_damaged_file_is_never_overwritten(tmp_path):
    workspace = Workspace(tmp_path)
    change_edits(workspace, TOPICS, [1], lambda edits: named(edits, 1, 'Öl & "Gas" 石油'))
    assert read_edits(workspace).names == {1: 'Öl & "Gas" 石油'}
    for content in ("{", '{"format": 2}'):
        workspace.edits.write_text(content)
        with pytest.raises(InputError, match="cannot be read"):
            change_edits(workspace, TOPICS, [1], lambda edits: edits)
        assert workspace.edits.read_text() == content


@pytest.mark.parametrize("own", [{}, {0: "Zero"}, {1: "One"}, {0: "Same", 1: "Same"}])
@pytest.mark.parametrize("joint", [None, "Both"])
@pytest.mark.parametrize("undone", [[0], [1], [0, 1]])
def test_undoing_a_merge_restores_the_names(tmp_path, own, joint, undone):
    edits = merged(Edits(names=own), [0, 1])
    (named(edits, 0, joint) if joint else edits).save(tmp_path / "edits.json")
    assert unmerged(read_edits(Workspace(tmp_path)), undone) == Edits(names=own)


def test_a_part_that_leaves_a_merge_takes_its_name_along():
    assert unmerged(merged(Edits(names={1: "One"}), [0, 1, 2]), [1]).names == {1: "One"}
    assert unmerged(Edits(names={0: "One", 1: "One"}, merged={1: 0}), [0]).names == {1: "One"}  # Of release 0.1.0.


def test_hidden_stays_hidden():
    for ids in ([0, 1], [1, 0]):
        with pytest.raises(InputError, match="Topic 1 is hidden"):
            merged(Edits(hidden=frozenset({1})), ids)
    both = hidden(merged(Edits(), [0, 1]), [1], undo=False)
    assert unmerged(both, [0]).hidden == {0, 1}
    both = merged(Edits(hidden=frozenset({0, 1})), [0, 1])
    assert unmerged(hidden(both, [0], undo=True), [0]).hidden == set()
