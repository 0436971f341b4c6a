from itertools import chain

import feedparser
import pytest

from nqtm import NQTM, InputError
from nqtm.text.corpus import TextSettings
from nqtm.text.languages import stop_words
from nqtm.text.preprocess import preprocess


@pytest.mark.parametrize(
    ("language", "subjects", "function_words"),
    [
        ("de", ["pokal", "zinsen", "küste"], ["der", "die", "war", "hat", "für"]),
        ("ru", ["тренер", "рубля", "побережье"], ["на", "не", "без", "перед"]),
        ("ja", ["試合", "金利", "被害"], ["が", "の", "され", "を"]),
    ],
)
def test_topics_are_of_real_words(samples, language, subjects, function_words):
    sample = samples[language]
    model = NQTM(n_topics=3, random_state=0).fit(chain(*sample))
    assert not model.vocabulary_.keys() & function_words
    for headlines, word in zip(sample, subjects, strict=True):
        (topic,) = set(model.predict(headlines))
        assert word in model.top_words(15)[topic]
        assert all(shown in " ".join(headlines).lower() for shown in model.top_words(3)[topic])
        # A stem goes by its commonest form, which can be another subject's: "Stürmer" is shown as "sturm".
        assert all(shown in " ".join(chain(*sample)).lower() for shown in model.top_words(15)[topic])


def test_each_language_of_a_mixed_corpus_has_its_stop_words_and_stems(samples, headlines, words_of):
    corpus = preprocess([*headlines[:300], *chain(*chain(*samples.values()))], TextSettings())
    assert corpus.summary.languages == pytest.approx({"en": 0.53, "de": 0.16, "ru": 0.16, "ja": 0.16}, abs=0.02)
    assert words_of(corpus, "the of der die für на перед を") == {}
    for forms in "storm storms", "Dorf Dörfer", "матче матчем":
        assert list(words_of(corpus, forms).values()) == [2]


def test_a_stop_word_of_a_smaller_language_stays_a_word_of_the_larger(samples, headlines, words_of):
    english = [f"{headline} after the war" for headline in headlines[:100]]
    corpus = preprocess([*english, *samples["de"][0]], TextSettings())
    assert "war" in corpus.vectorizer.words
    assert words_of(corpus, "der hat") == {}


def test_a_language_with_no_stop_list_keeps_all_its_words():
    corpus = preprocess(["ფასები იზრდება საქართველოში", "ფასები და ხელფასები"], TextSettings(min_df=1))
    assert corpus.summary.languages == {"other": 1}
    assert len(corpus.vectorizer.words) == 5


def test_a_named_language_is_taken_at_its_word(samples):
    texts = samples["de"][0]
    assert "der" in " ".join(preprocess(texts, TextSettings(language="en")).vectorizer.words).split()
    assert preprocess(texts, TextSettings(language="DE-at")).summary.languages == {"de": 1}
    assert preprocess(texts, TextSettings(language="fr, de")).summary.languages == {"de": 1, "fr": 0}


@pytest.mark.parametrize("language", ["german", "de,xx", "", "auto,de"])
def test_an_unknown_language_is_refused_with_the_known_ones(language):
    with pytest.raises(InputError, match=r"use auto, none, or codes from .* de "):
        preprocess(["some text"], TextSettings(language=language))


@pytest.mark.parametrize(
    ("language", "words"),
    [
        ("en", "world web home computer research fire bill system won new"),
        ("de", "menschen recht zeit jahr"),
        ("ru", "мира жизнь человек россия"),
        ("es", "trabajo empleo estados"),
    ],
)
def test_stop_lists_leave_content_words(language, words):
    assert not stop_words(language).intersection(words.split())


@pytest.mark.parametrize(
    ("feed", "language", "word"),
    [
        ("orf_rss10.rdf", "de", "syrien"),
        ("oren_ru_cp1251.rss", "ru", "оренбурге"),
        ("googlenews_ja.rss", "ja", "大統領"),
        ("guardian.rss", "en", "union"),
    ],
)
def test_real_feeds(data, feed, language, word):
    titles = [entry.title for entry in feedparser.parse(data / "feeds" / feed).entries]
    corpus = preprocess(titles, TextSettings())
    assert corpus.summary.languages == {language: 1}
    assert corpus.summary.kept == len(titles)
    assert word in corpus.vectorizer.words
    assert not {"読売", "ロイター", "nhk", "pictures"}.intersection(corpus.vectorizer.words)  # These end titles.
