"""What people call their columns."""

import re
import unicodedata
from collections.abc import Sequence

Tiers = Sequence[str]

# Best first. The words of one tier are as good as each other.
TEXT: Tiers = (
    "headline headlines heading schlagzeile schlagzeilen überschrift titular manchete 見出し",
    "title titles titel titre título titulo titolo tytuł başlık rubrik заголовок タイトル 标题 標題 제목",
    "subject betreff objet asunto assunto oggetto onderwerp тема 件名",
    "text texts texte texto testo tekst текст テキスト 文本 "
    "tweet query question sentence message review comment feedback",
    "summary content body description abstract snippet news post",
)
DATE: Tiers = (
    "published publish pubdate publication pub publishedat publishdate posted veröffentlicht",
    "date datetime timestamp datum fecha data дата 日付 日時 日期 时间 날짜 created createdat seendate sent opened",
    "time day ts epoch when zeit tag received submitted issued",
    "updated modified edited scraped crawled fetched retrieved collected closed resolved",
)
URL: Tiers = ("url link permalink weburl href uri",)

_LATER = set(DATE[-1].split())
# A "job title" or an "image URL" belongs to something other than the record.
_OTHER_THINGS = {
    *("image", "img", "thumbnail", "photo", "icon", "logo", "media", "author", "user", "job", "product"),
    *("source", "feed", "site", "channel", "section", "category", "type", "id", "language"),
}


def words(name: str) -> list[str]:
    """`publishedAt`, `Published at` and `published_at` all give ["published", "at"]."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W_]+", spaced.casefold())


def same(name: str, other: str) -> bool:
    return "".join(words(name)) == "".join(words(other)) != ""


def rank(name: str, tiers: Tiers) -> tuple[int, int] | None:
    """Lower is better: the name's tier, and how many other words it has. None if it is in no tier."""
    parts = words(name)
    if tiers is DATE and _LATER.intersection(parts):
        return len(DATE) - 1, len(parts) - 1
    if (tiers is not DATE and _OTHER_THINGS.intersection(parts)) or len(parts) > 4:
        return None
    for tier, known in enumerate(tiers):
        if "".join(parts) in known.split():
            return tier, 0
        if set(parts).intersection(known.split()):
            return tier, len(parts) - 1
    return None


def is_known(name: str) -> bool:
    """Whether this is, word for word, what people call a column of texts, dates or links."""
    return any((found := rank(name, tiers)) is not None and found[1] == 0 for tiers in (TEXT, DATE, URL))
