import bz2
from xml.sax.saxutils import escape

import polars as pl
import pytest

from nqtm import InputError
from nqtm.evaluation import build_reference, open_reference, score_topics
from nqtm.evaluation.reference.dump import prose


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("'''Tea''' is a [[drink]] of [[Camellia sinensis|tea plant]]s", "Tea is a drink of tea plants"),
        ("a {{box|x={{inner|{{{1}}}}}|y={z}\n}} b", "a b"),
        ('a<ref name="x" /> b<ref name=y>{{cite|c}} d</ref> e<!-- f\n{{ -->', "a b e"),
        ('a\n{| class="x"\n|-\n| cell\n{|\n| inner\n|}\n|}\nb', "a b"),
        ("a\n{{table start}}\n|-\n| cell\n|}\nb", "a b"),
        ("[[File:A.jpg|thumb|A [[cup]] of [http://example.org tea]]]a [[Kategorie:B]] [[de:C]]", "a"),
        ("[[Star Trek: Voyager]] [[2001: A Space Odyssey|a film]]", "Star Trek: Voyager a film"),
        ("[https://example.org/a?b=c the site] http://example.org", "the site"),
        ("== Title ==\n* one\n# two __TOC__", "Title one two"),
        ("H<sub>2</sub>O<br/>caf&eacute;&nbsp;x <math>\\frac{a</math> 1 < 2", "H2O café x 1 < 2"),
        ("unclosed {{ text stays", "unclosed text stays"),
    ],
)
def test_markup_is_removed(markup, text):
    assert prose(pl.Series([escape(markup)]))[0].split() == text.split()


def test_redirects_and_other_namespaces_are_skipped(tmp_path):
    pages = [
        "<ns>0</ns><revision><text>old</text></revision><revision><text>kept words</text></revision>",
        '<ns>0</ns><redirect title="A" /><revision><text>#WEITERLEITUNG [[moved]]</text></revision>',
        "<ns>0</ns><revision><text>#redirect [[moved]]</text></revision>",
        "<ns>1</ns><revision><text>talk &lt;ns&gt;0&lt;/ns&gt;</text></revision>",
        '<ns>0</ns><revision><text bytes="0" /></revision>',
    ]
    (tmp_path / "dump.xml").write_text(f"<mediawiki><page>{'</page><page>'.join(pages)}</page></mediawiki>")
    result = build_reference(tmp_path / "dump.xml", tmp_path / "index")
    assert (result.documents, result.tokens) == (1, 2)


@pytest.mark.parametrize("packing", ["plain", "one stream", "multistream", "streams that cut pages"])
def test_every_packing_gives_the_articles(tmp_path, small_pieces, wiki_pages, multistream, is_toy, packing):
    xml = b"".join(wiki_pages)
    content = {
        "plain": xml,
        "one stream": bz2.compress(xml),
        "multistream": multistream,
        "streams that cut pages": b"".join(bz2.compress(xml[n : n + 999]) for n in range(0, len(xml), 999)),
    }
    (tmp_path / "dump.xml.bz2").write_bytes(content[packing])
    build_reference(tmp_path / "dump.xml.bz2", tmp_path / "index")
    assert is_toy(tmp_path / "index")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:300], "truncated"),
        (lambda data: data[: len(data) // 2], "truncated"),
        (lambda data: data[: data.rindex(b"BZh9")], "truncated"),
        (lambda data: data[:20000] + bytes(50) + data[20050:], "damaged"),
        (lambda data: data[:-50] + bytes(30) + data[-20:], "damaged|truncated"),
    ],
)
def test_a_truncated_or_damaged_dump_gives_no_index(tmp_path, small_pieces, multistream, spoil, message):
    (tmp_path / "dump.xml.bz2").write_bytes(spoil(multistream))
    with pytest.raises(InputError, match=f"bz2 is ({message})"):
        build_reference(tmp_path / "dump.xml.bz2", tmp_path / "index")
    with pytest.raises(InputError, match="half-built"):
        open_reference(tmp_path / "index")


def test_a_real_dump_leaves_prose_and_no_markup(data, tmp_path):
    assert build_reference(data / "enwiki-dump-sample.xml.bz2", tmp_path).documents == 106
    markup = ["ref", "nbsp", "quot", "jpg", "http", "colspan", "accessdate", "infobox"]
    card = score_topics([["anarchism", "political philosophy", *markup]], open_reference(tmp_path))
    assert card.missing == markup
