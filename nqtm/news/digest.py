"""What is new, rising and fading, as a message for people: in plain text, Markdown or Slack's markup."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import quote

from nqtm.base.markup import escape, slack_escape
from nqtm.sources.urls import is_web, without_credentials

if TYPE_CHECKING:
    from nqtm.news.trends import Example, Trends

PER_SECTION = 8


@dataclass(frozen=True)
class Markup:
    escape: Callable[[str], str]
    title: str
    heading: str
    topic: str
    example: str
    link: str


MARKUPS = {
    "markdown": Markup(escape, "# {}", "## {}\n", "- **{}** {}", '  - "{}"', "[{text}]({url})"),
    "plain": Markup(lambda text: " ".join(text.split()), "{}", "{}", "  {} {}", "    - {}", "{text} {url}"),
    "slack": Markup(slack_escape, "*{}*", "*{}*", "• *{}* {}", "      ◦ {}", "<{url}|{text}>"),
}


def write_digest(trends: "Trends", markup: Markup) -> str:
    lines = [markup.title.format(f"Topics in the {_span(trends.days)} to {trends.until.day} {trends.until:%B %Y}")]
    for heading, movements in (("New", trends.new), ("Rising", trends.rising), ("Fading", trends.fading)):
        if movements:
            lines += ["", markup.heading.format(heading)]
        for movement in movements[:PER_SECTION]:
            figures = f"{movement.count:,} headlines, from {movement.share_before:.1%} to {movement.share:.1%}"
            lines.append(markup.topic.format(markup.escape(movement.name), f"(topic {movement.id}): {figures}"))
            lines += [markup.example.format(_linked(example, markup)) for example in movement.examples]
        if rest := movements[PER_SECTION:]:
            lines += ["", f"Also {heading.lower()}: " + "; ".join(markup.escape(other.name) for other in rest) + "."]
    if len(lines) == 1:
        lines += ["", "No topic is new, rising or fading."]
    return "\n".join(lines) + "\n"


def _span(days: float) -> str:
    number, unit = (round(days), "day") if days % 1 == 0 else (round(days * 24), "hour")
    return unit if number == 1 else f"{number} {unit}s"


def _linked(example: "Example", markup: Markup) -> str:
    text = markup.escape(example.text)
    if not example.url or not is_web(example.url):
        return text
    return markup.link.format(text=text, url=quote(without_credentials(example.url), safe="%/:=&?#+,;@~!$'"))
