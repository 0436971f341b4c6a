"""What `default` does when nobody helps it: how many topics it chooses, and how it answers for new texts."""

from statistics import fmean

import polars as pl
from corpora import CASES, NYT, Case, data
from tables import print_table

from nqtm import NQTM
from nqtm.evaluation import agreement
from nqtm.store.demo import demo_file

SEEDS = range(3)
OUTLIERS = 0.05


def counts():
    cases = [
        *map(CASES.get, ("banking77", "stackoverflow", "googlenews")),
        Case("NYT June", 0, *NYT, months=range(6, 7)),
    ]
    corpora = {case.title: case.read()[0] for case in cases} | {"The demo": pl.read_csv(demo_file())["headline"]}
    for title, texts in corpora.items():
        yield title, f"{len(texts):,}", ", ".join(str(NQTM(random_state=seed).fit(texts).n_topics_) for seed in SEEDS)


def new_texts():
    case, (texts, labels) = CASES["tagmynews_1k"], CASES["tagmynews"].read()
    models = (NQTM(case.n_topics, random_state=seed).fit(case.read()[0]) for seed in SEEDS)
    nmi = fmean(agreement(labels[1::4], model.predict(texts[1::4])).nmi for model in models)
    yield case.title, "NMI on a quarter of TagMyNews that it never saw", f"{nmi:.3f}"

    case = CASES["banking77"]
    models = [NQTM(case.n_topics, random_state=seed, outliers=OUTLIERS).fit(case.read()[0]) for seed in SEEDS]
    for title, texts in {
        "requests on other matters": (data() / "benchmarks/off_subject.txt").read_text(encoding="utf-8").splitlines(),
        "Banking77's test requests": pl.read_csv(data() / "benchmarks/banking77_test.csv")["text"],
    }.items():
        share = fmean((model.predict(texts) < 0).mean() for model in models)
        yield f"{case.title}, `outliers={OUTLIERS}`", f"{title} with no topic", f"{share:.1%}"


if __name__ == "__main__":
    print_table("The number of topics", ["Corpus", "Texts", "`auto`, by seed"], counts())
    print_table("New texts", ["Fitted on", "Measure", "Mean of three seeds"], new_texts())
