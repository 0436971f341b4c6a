from itertools import product

import polars as pl
import pytest

from nqtm.store.demo import demo_file
from nqtm.text.corpus import TextSettings
from nqtm.text.preprocess import preprocess

# Made-up headlines on football, money and the weather: each opening goes with each ending of its subject.
SUBJECTS = {
    "de": [
        (
            "Der Trainer|Die Mannschaft|Der Torwart|Ein Stürmer der Mannschaft|Der Verein|Der Kapitän",
            " hofft auf den Sieg im Pokal| war nach dem Spiel enttäuscht| feiert die Siege in der Liga|"
            " trainiert für das Spiel im Stadion| hat das Finale im Pokal verloren",
        ),
        (
            "Die Zentralbank|Eine Bank|Die Börse|Der Ökonom der Bank|Die Wirtschaft|Der Finanzminister",
            " rechnet mit höheren Zinsen| war von der Inflation überrascht| fürchtet die steigenden Preise|"
            " wartet auf sinkende Zinsen und Preise| hat die Inflation unterschätzt",
        ),
        (
            "Der Sturm|Ein Unwetter|Starker Regen|Das Hochwasser|Ein Gewitter mit Regen|Der Schnee",
            " sorgt für Schäden im Süden| legt die Straßen an der Küste lahm| trifft die Dörfer im Süden|"
            " hinterlässt Schäden an der Küste| bedroht ein Dorf und seine Straßen",
        ),
    ],
    "ru": [
        (
            "Тренер|Вратарь|Нападающий|Капитан команды|Футболист|Тренер команды",
            " рассказал о победе в матче| не сыграет в финале кубка| ждёт победы на стадионе|"
            " получил травму перед матчем| мечтает о кубке и чемпионате",
        ),
        (
            "Центробанк|Крупный банк|Министр финансов|Экономист банка|Аналитик биржи|Инвестор",
            " ожидает роста инфляции| предупредил о падении рубля| объяснил рост цен и инфляцию|"
            " оценил курс рубля| прогнозирует снижение ставки и цен",
        ),
        (
            "Сильный снегопад|Ураган|Ливень|Сильный ветер|Шторм|Паводок",
            " перекрыл дороги на юге| оставил посёлки без света| обрушился на побережье|"
            " повредил дома и дорогу| надвигается на посёлок у побережья",
        ),
    ],
    "ja": [
        (
            "監督が|選手が|サッカー代表が|代表の監督が|若手選手が|チームの主将が",
            "試合の勝利を語る|決勝で優勝を目指す|リーグの試合に出場|決勝の勝利を喜ぶ|リーグ優勝に期待",
        ),
        (
            "中央銀行が|大手銀行が|投資家が|経済の専門家が|証券会社が|金融市場が",
            "金利の上昇を予想|物価の上昇を警戒|株価と為替に注目|金利と物価を分析|株価の下落を懸念",
        ),
        (
            "台風で|大雨で|大雪で|台風と大雨で|洪水で|暴風で",
            "住民が避難|道路に被害|各地で停電が発生|住宅の被害が拡大|道路が閉鎖され住民に警報",
        ),
    ],
}


@pytest.fixture(scope="session")
def samples():
    """For each language, the headlines of each of its subjects."""
    return {
        language: [list(map("".join, product(starts.split("|"), ends.split("|")))) for starts, ends in subjects]
        for language, subjects in SUBJECTS.items()
    }


@pytest.fixture(scope="session")
def headlines():
    return pl.read_csv(demo_file())["headline"].to_list()


@pytest.fixture(scope="session")
def corpus(headlines):
    return preprocess(headlines, TextSettings())


@pytest.fixture(scope="session")
def words_of():
    """The words that a corpus's vectorizer finds in a text, with their counts."""

    def find(corpus, text):
        row = corpus.vectorizer.transform([text])
        return {corpus.vectorizer.words[column]: count for column, count in zip(row.indices, row.data, strict=True)}

    return find
