import pytest

from nqtm.evaluation import build_reference, open_reference, reference_from_texts, score_topics
from nqtm.evaluation.coherence.counts import frequencies


def occurrences(word, text):
    reference = reference_from_texts([text])
    return frequencies(reference, reference.terms([word]))[0]


@pytest.mark.parametrize(
    ("word", "text", "times"),
    [
        ("covid-19", "COVID-19, Covid 19 and covid–19, but not covid in 19", 3),
        ("world_cup", "The World Cup, not a cup of the world", 1),
        ("c#", "C# is not C or C++", 1),
        ("c++", "C++11, C and C++.", 2),
        ("c", "C# is not C or C++", 1),
        (".net", "ASP.NET and .NET cast a net.Netflix", 2),
        ("net", "ASP.NET and .NET cast a net", 1),
        ("u.s.", "The U.S. and U.S troops told us", 2),
        ("obama", "Obama’s plan", 1),
        ("mcdonald's", "McDonald’s", 1),
        ("#metoo", "the #MeToo movement", 1),
        ("café", "CAFÉ, cafe\u0301, but not cafe", 2),
        ("strasse", "Straße", 1),
        ("istanbul", "İSTANBUL", 1),
        ("οδός", "ΟΔΌΣ", 1),
        ("москва", "Москва — столица", 1),
        ("परीक्षा", "आज परीक्षा है", 1),
        ("محمد", "مُحَمَّد", 1),
        ("東京", "東京都で東京五輪", 2),
        ("iphone", "新型ｉＰｈｏｎｅを発表", 1),
        ("ニュース", "今日のニュースです", 1),
        ("น้ำท่วม", "ข่าวน้ำท่วมกรุงเทพ", 1),
        ("서울", "서울 날씨", 1),
        ("finance", "ﬁ\xadnance", 1),
        ("🔥", "so good🔥", 1),
        ("!!!", "wow!!!", 0),
    ],
)
def test_a_word_is_found_as_the_reference_writes_it(word, text, times):
    assert occurrences(word, text) == times


def test_training_texts_are_cleaned_as_the_model_cleaned_them():
    assert occurrences("café", "CafÃ© or caf&eacute;") == 2


@pytest.mark.parametrize(
    ("tokenizer", "missing"), [("unicode", ["mp"]), ("ascii", []), ("spaces", ["mp", "covid", "tea"])]
)
def test_topic_words_follow_the_tokenizer_of_the_index(tmp_path, tokenizer, missing):
    (tmp_path / "corpus.txt").write_text("MP3 covid-19 new_york tea.")
    build_reference(tmp_path / "corpus.txt", tmp_path / "index", tokenizer=tokenizer)
    card = score_topics([["mp", "covid", "tea", "New York", "covid-19"]], open_reference(tmp_path / "index"))
    assert card.missing == missing
