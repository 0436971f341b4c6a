"""Finding topics by a word or a text."""

from nqtm.inference.edits import Edits
from nqtm.inference.predictor import Predictor, Topic


def search_topics(predictor: Predictor, edits: Edits, query: str) -> list[Topic]:
    """The topics whose name or words hold `query` in any form, after the one that the model itself gives it."""
    columns = predictor.vectorizer.transform([query]).indices
    forms = {query.casefold(), *(predictor.vectorizer.words[column] for column in columns if len(columns) == 1)}
    likeliest = edits.shown_id(int(predictor.assign([query]).topic[0]))
    found = [
        topic
        for topic in edits.apply(predictor.topics)
        if topic.id == likeliest
        or any(f" {form}" in f" {text.casefold()}" for form in forms for text in (topic.name, *topic.words))
    ]
    return sorted(found, key=lambda topic: topic.id != likeliest)
