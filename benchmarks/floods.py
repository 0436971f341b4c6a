"""Whether the gate tells a big real story from a flood: `python benchmarks/floods.py`.

A champion trains on one or three weeks of a thinned UCI News Aggregator. In the next week, 40% of the texts are one
real story, made-up spam, shuffled words, or an undated file on other matters. Only the story should pass.
"""

import random
import re
from collections.abc import Iterator
from datetime import timedelta

import numpy as np
import polars as pl
from corpora import CASES, UCI_422K
from tables import print_table

from nqtm import NQTM
from nqtm.evaluation.comparison import compare
from nqtm.evaluation.gate import judge
from nqtm.text.preprocess import preprocess
from nqtm.topics.ids import seen_texts

SHARE = 0.4
STORIES = 2  # The largest, beside Heartbleed.
WEEK = timedelta(days=7)

_SLOTS = {
    "cheap": "cheap discount bargain wholesale genuine authentic replica luxury premium original factory outlet",
    "goods": "watches handbags sunglasses sneakers jerseys wigs perfume jackets boots wallets belts earrings scarves",
    "pill": "viagra cialis levitra tramadol xanax valium ambien propecia phentermine steroids antibiotics",
    "game": "poker slots roulette blackjack bingo baccarat casino lottery sportsbook jackpot keno",
    "loan": "payday instant unsecured guaranteed emergency personal overnight online approved hassle-free",
    "trade": "forex bitcoin options crypto futures penny-stock gold arbitrage",
    "body": "belly thigh chin hip waist arm",
    "cure": "garcinia acai keto detox collagen ginseng turmeric raspberry ketone moringa",
    "single": "singles women men ladies brides widows models girls",
    "essay": "essay thesis dissertation homework coursework resume assignment",
    "boost": "followers likes views subscribers backlinks reviews visitors retweets",
    "tool": "crack keygen torrent serial activator patch license hack generator",
    "fix": "plumber locksmith roofer electrician exterminator movers dentist chiropractor towing",
    "town": "Springfield Riverside Fairview Madison Georgetown Clinton Salem Greenville Bristol Oakland Dover Milton",
    "urge": "now today tonight instantly here fast quickly immediately",
    "great": "best top amazing secret proven exclusive unbeatable incredible ultimate trusted official",
    "gift": "voucher coupon giveaway bonus prize reward rebate giftcard",
}
_TEMPLATES = [
    "Buy {cheap} {goods} {urge}, {n}% off with free shipping",
    "{great} {cheap} {goods} and {goods} sale, order {urge}",
    "Order {pill} online without prescription, {cheap} {pill} {urge}",
    "{great} pharmacy: {pill} {n}mg pills delivered {urge}",
    "Play {game} {urge} and claim your ${n} {gift}",
    "{n} free spins at the {great} online {game} site",
    "{loan} loans up to ${n}00, no credit check, apply {urge}",
    "Bad credit? Get {loan} cash advance {urge}",
    "Earn ${n} a day from home with this {great} {trade} system",
    "{great} {trade} robot doubles your money {urge}",
    "Melt {body} fat {urge} with {great} {cure} trick",
    "Lose {n} pounds with {cure} and {cure} supplement",
    "Meet hot {single} in {town} {urge}",
    "Lonely {single} want to chat {urge}, {great} dating site",
    "{great} {essay} writing service from ${n}, hire a writer {urge}",
    "Buy {n}00 real {boost} {urge}, {cheap} {boost} packages",
    "Download {great} {tool} full version {n} free {urge}",
    "{great} {fix} in {town}, call {urge} for a free quote",
    "Congratulations, you won a ${n} {gift}, click {urge} to claim",
]


def spam(count: int, seed: int) -> list[str]:
    """Adverts of a dozen campaigns, hardly two of them alike."""
    chance = random.Random(seed)

    def fill(slot: re.Match[str]) -> str:
        return str(chance.randint(5, 995)) if slot[1] == "n" else chance.choice(_SLOTS[slot[1]].split())

    return [re.sub(r"\{(\w+)\}", fill, chance.choice(_TEMPLATES)) for _ in range(count)]


def shuffled(headlines: list[str], seed: int) -> list[str]:
    """As many texts, of the same lengths and with the same words, dealt out at random."""
    words = " ".join(headlines).split()
    random.Random(seed).shuffle(words)
    dealt = iter(words)
    return [" ".join(next(dealt) for _ in headline.split()) for headline in headlines]


def verdicts(headlines: pl.DataFrame, story: pl.DataFrame, weeks: int) -> Iterator[str]:
    published, start = pl.col("published"), story["published"].min()
    others = headlines.join(story, "id", "anti").sample(fraction=1, shuffle=True, seed=0)
    size = round(len(story) / SHARE)
    earlier = others.filter(published.is_between(start - weeks * WEEK, start, "left")).head(weeks * size)
    week = others.filter(published.is_between(start, start + WEEK)).head(size - len(story))
    champion = NQTM(random_state=0).fit(earlier["headline"])
    archive = CASES["stackoverflow"].read()[0].sample(len(story), seed=0)
    words = shuffled(others["headline"].tail(len(story)).to_list(), 0)
    for more in (
        story,
        story.with_columns(headline=pl.Series(spam(len(story), 0))),
        story.with_columns(headline=pl.Series(words)),
        story.with_columns(headline=archive, published=None, source=pl.lit("other.csv")),
    ):
        window = pl.concat([earlier, week, more], how="vertical_relaxed")
        corpus, seen = preprocess(window["headline"], champion.text_settings()), np.arange(len(window)) < len(earlier)
        candidate = NQTM(random_state=0).fit_corpus(corpus, champion, seen_texts(corpus, seen))
        comparison = compare(candidate.predictor_, champion.predictor_, corpus, seen, window)
        yield "passed" if judge(comparison, settings_changed=False).promote else "refused"


def rows() -> Iterator[list[object]]:
    """All come from one file, as a user's export does, so that no source vouches for a story."""
    published = pl.col("published")
    headlines = pl.read_parquet(UCI_422K.path).with_columns(
        ingested=published.max(), source=pl.lit("news.csv"), url=pl.lit(None, pl.String)
    )
    late = headlines.filter(published.min().over("story") > published.min() + 3 * WEEK)
    heartbleed = late.filter(pl.col("headline").str.contains("(?i)heartbleed")).filter(
        published < published.min() + WEEK
    )
    largest = late.group_by("story").len().top_k(STORIES, by=["len", "story"])["story"].sort()
    for story in (heartbleed, *(late.filter(story=story) for story in largest)):
        for weeks in (1, 3):
            yield [story["headline"][0][:50], len(story), weeks, *verdicts(headlines, story, weeks)]


if __name__ == "__main__":
    header = ["Story", "Headlines", "Weeks before", "The story", "Spam", "Shuffled words", "Other matters"]
    print_table("40% of a week's texts", header, rows())
