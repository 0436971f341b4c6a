"""Write the demo's made-up headlines from subjects.toml: `python docs/demo/make_sample.py [FILE]`."""

import csv
import random
import re
import sys
import tomllib
from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from nqtm.store.demo import demo_file

FIRST_MONDAY = datetime(2025, 3, 3)
DAY_WEIGHTS = (10, 10, 10, 10, 9, 6, 5)


def expand(pattern: str, lists: Mapping[str, Any], rng: random.Random) -> str:
    """One headline of a pattern."""
    replaced = 1
    while replaced:
        pattern = re.sub(r"<(\w+)>", lambda name: "{" + lists[name[1]] + "}", pattern)
        pattern, replaced = re.subn(r"\{([^{}<]*)\}", lambda choice: rng.choice(choice[1].split("|")), pattern)
        replaced += "<" in pattern
    return pattern[0].upper() + pattern[1:]


def make_rows() -> list[tuple[str, str]]:
    """Distinct headlines with their times, oldest first."""
    rng = random.Random(0)
    subjects = tomllib.loads(Path(__file__).with_name("subjects.toml").read_text(encoding="utf-8"))
    shared = subjects.pop("shared")
    times: dict[str, datetime] = {}
    for subject in subjects.values():
        first = subject.get("first_day", 0)
        for week, count in enumerate(subject["weekly"]):
            wanted = len(times) + count
            while len(times) < wanted:
                (day,) = rng.choices(range(first, 7), DAY_WEIGHTS[first:])
                time = FIRST_MONDAY + timedelta(weeks=week, days=day, minutes=rng.randrange(5 * 60, 23 * 60))
                times.setdefault(expand(rng.choice(subject["patterns"]), shared | subject, rng), time)
    return sorted((f"{time:%Y-%m-%dT%H:%M:%SZ}", headline) for headline, time in times.items())


if __name__ == "__main__":
    target = Path(sys.argv[1]) if len(sys.argv) > 1 else demo_file()
    with target.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("date", "headline"), *make_rows()])
