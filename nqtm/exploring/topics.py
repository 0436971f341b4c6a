"""A version's topics, narrowed by `where` and `search`, and broken down by `per`."""

from dataclasses import dataclass

import polars as pl

from nqtm.errors import InputError
from nqtm.exploring.assigned import Assigner, within
from nqtm.exploring.breakdown import Breakdown, Totals, break_down
from nqtm.exploring.search import Matched, search_topics
from nqtm.inference.predictor import Topic
from nqtm.store.columns import Columns, Where
from nqtm.topics.editing import Topics

_TABLE = {"topic": pl.Int64, "name": pl.String, "value": pl.String, "count": pl.Int64, "share": pl.Float64}


@dataclass(frozen=True)
class TopicPer(Breakdown, Topic):
    pass


@dataclass(frozen=True)
class FoundTopic(Topic):
    matched: Matched | None = None


@dataclass(frozen=True)
class FoundTopicPer(TopicPer):
    matched: Matched | None = None


class TopicsPer(Topics):
    """Topics by the values of a column, whose `totals` are of all texts."""

    def __init__(self, topics: Topics, totals: Totals) -> None:
        super().__init__(topics, topics.version, topics.hidden_names)
        self.totals = totals

    def table(self) -> pl.DataFrame:
        """A row for each topic and value: topic, name, value, count, and the topic's share of that value's texts."""
        rows = [
            (topic.id, topic.name, value, count, topic.shares[value])
            for topic in self
            if isinstance(topic, TopicPer)
            for value, count in topic.per.items()
        ]
        return pl.DataFrame(rows, _TABLE, orient="row")


def explore(shown: Topics, assigner: Assigner, search: str | None, per: str | None, where: Where) -> Topics:
    """With `per` or `where`, a size counts stored texts, and not those of training."""
    columns, topics, totals = Columns(assigner.workspace), list(shown), None
    column = columns.find(per) if per else None
    rows = columns.rows.filter(columns.condition(where))
    if column or where:
        assigned = assigner.assign(rows.select("id", *["text"] * bool(where), *([column.stored] if column else [])))
        if assigned.is_empty():
            raise InputError("No stored text meets all of `where`." if where else "The store holds no texts.")
        topics = within(topics, assigned) if where else topics
    if column:
        parts, totals = break_down(assigned, column)
        sizes = dict(assigned["topic"].value_counts().iter_rows())
        topics = [
            TopicPer(**vars(topic) | vars(parts.get(topic.id, Breakdown())) | {"size": sizes.get(topic.id, 0)})
            for topic in topics
        ]
    if search:
        by_id, kind = {topic.id: topic for topic in topics}, FoundTopicPer if column else FoundTopic
        found = search_topics(topics, rows, search, assigner)
        topics = [kind(**vars(by_id[topic]), matched=matched) for topic, matched in found.items()]
    result = Topics(topics, shown.version, shown.hidden_names)
    return TopicsPer(result, totals) if totals else result
