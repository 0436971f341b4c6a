"""Which tokens are words. All texts are made up."""

import polars as pl
import pytest
from nltk.tokenize import NLTKWordTokenizer

from nqtm.inference.tokenizer import Tokenizer
from nqtm.text.corpus import TextSettings
from nqtm.text.preprocess import preprocess

COMPLAINTS = [
    "Why has my card not arrived",
    "My card arrived today",
    "The transfer didn't arrive",
    "Why is the transfer late",
    "No refund for the late order",
    "The refund for my order arrived",
]


def learn(texts, **settings):
    return preprocess(texts, TextSettings(min_df=1, **settings))


def test_retweet_marks_and_handles_are_no_words():
    texts = ["RT @portnews: ferry sails after gale", "rt @baker: loaf prices climb", "Ask @baker for a loaf"]
    assert {"rt", "portnews", "baker", "@baker"}.isdisjoint(learn(texts, language="en").vectorizer.words)


def test_denials_are_one_word_where_texts_often_deny(words_of):
    corpus = learn(COMPLAINTS, language="en")
    assert words_of(corpus, "card hasn't arrived") == words_of(corpus, "card not arrived")
    assert words_of(corpus, "card not arrived").keys() - words_of(corpus, "card arrived").keys() == {"not"}


def test_denials_are_stop_words_among_headlines(corpus):
    assert "not" not in corpus.vectorizer.words


def test_kept_words_are_never_stop_words():
    assert "why" not in learn(COMPLAINTS, language="en").vectorizer.words
    assert "why" in learn(COMPLAINTS, language="en", keep_words=("Why",)).vectorizer.words


def test_no_language_means_no_stop_words_and_no_stems():
    assert {"the", "why", "arrive", "arrived"} <= set(learn(COMPLAINTS, language="none").vectorizer.words)


@pytest.mark.parametrize(
    ("language", "texts", "same", "stopped"),
    [
        (
            "tr",
            ["Okul için bir sınav olarak", "SINAV YARIN", "Zor olan sınav"],
            ["SINAV", "sınav"],
            ["bir", "için", "olan", "olarak"],
        ),
        ("fa", ["کتاب\u200cها رسید", "نان گران می\u200cشود"], ["کتاب\u200cها", "کتابها"], ["ها", "می", "شود"]),
        ("ko", ["학교가 문을 연다", "학교는 크다", "학교에 도서관"], ["학교가", "학교는", "학교에"], []),
        ("ta", ["இந்த ஊரில் ஒரு பள்ளி", "மழை மற்றும் காற்று"], ["பள்ளி"], ["ஒரு", "இந்த", "மற்றும்"]),
    ],
)
def test_a_words_forms_and_the_stop_words_of_other_languages(words_of, language, texts, same, stopped):
    corpus = learn(texts, language=language)
    found = [words_of(corpus, form) for form in same]
    assert len(found[0]) == 1
    assert found == found[:1] * len(same)
    assert set(stopped).isdisjoint(corpus.vectorizer.words)


def test_the_papers_style_cuts_as_nltk_does():
    text = "I cannot say they're gonna win"
    tokenizer = learn([text, "Rivals win again", "They say rivals win"], style="paper").vectorizer.tokenizer
    tokens = tokenizer.tokenize(pl.Series([text]))
    expected = [word.lower().strip("'") for word in NLTKWordTokenizer().tokenize(text) if len(word) > 1]
    assert tokens.forms.gather(tokens.ids).to_list() == expected
    assert tokenizer != Tokenizer("paper")  # That of stored models, which answer as before.
