"""A corpus gives the same index in every format."""

import bz2
import gzip
import io
import json
import lzma

import polars as pl
import pytest

from nqtm import InputError
from nqtm.evaluation import build_reference, open_reference, topic_coherence
from nqtm.evaluation.reference import documents

TEXTS = [f"Le café {'est très bon' if n % 3 else 'et le thé'} à table {n}" + " encore" * (n % 7) for n in range(400)]
LINES = "\n".join(TEXTS)
TABLE = pl.DataFrame({"id": range(400), "title": ["A title"] * 400, "body": TEXTS})
JSON_LINES = TABLE.write_ndjson().encode()


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


FORMS = {
    "crlf.txt": LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "cr.txt": LINES.replace("\n", "\r").encode(),
    "wide.txt": LINES.encode("utf-16"),
    "wider.txt": LINES.encode("utf-32"),
    "windows.txt": LINES.encode("cp1252"),
    "corpus.txt.gz": gzip.compress(LINES.encode()),
    "corpus.bz2": bz2.compress(LINES.encode()),
    "corpus.xz": lzma.compress(LINES.encode()),
    "corpus.jsonl": JSON_LINES,
    "lines.json.gz": gzip.compress(JSON_LINES),
    "wiki_00": JSON_LINES,
    "tokens.jsonl": "\n".join(json.dumps(text.split()) for text in TEXTS).encode(),
    "cr.jsonl": JSON_LINES.replace(b"\n", b"\r"),
    "array.jsonl": TABLE.write_json().encode(),
    "array.json": TABLE.write_json().encode(),
    "corpus.parquet": written(lambda file: TABLE.write_parquet(file, row_group_size=70)),
    "corpus.csv": TABLE.write_csv(separator=";").encode("cp1252"),
    "corpus.xlsx": written(TABLE.write_excel),
}


def indexed(folder, name, content, **options):
    (folder / name).write_bytes(content)
    result = build_reference(folder / name, folder / f"{name}.index", **options)
    scores = topic_coherence([["café", "thé", "encore"]], open_reference(folder / f"{name}.index"), "npmi")
    return result.documents, result.tokens, scores


@pytest.mark.parametrize("name", FORMS)
def test_every_format_gives_the_same_scores(tmp_path, small_pieces, name):
    expected = indexed(tmp_path, "plain.txt", LINES.encode())
    assert expected[:2] == (400, len(LINES.split()))
    assert indexed(tmp_path, name, FORMS[name]) == expected


@pytest.mark.parametrize("name", ["corpus.parquet", "corpus.jsonl", "corpus.csv"])
def test_the_text_column_can_be_named(tmp_path, name):
    assert indexed(tmp_path, name, FORMS[name], text_column="Title")[:2] == (400, 800)
    with pytest.raises(InputError, match="give `text_column` one of 'id', 'title', 'body'"):
        indexed(tmp_path, name, FORMS[name], text_column="nope")


def test_the_column_of_the_very_name_comes_before_one_spelled_alike(tmp_path):
    content = written(pl.DataFrame({"body": ["one"], "Body": ["café et thé"]}).write_parquet)
    assert indexed(tmp_path, "corpus.parquet", content, text_column="Body")[:2] == (1, 3)


def test_json_lines_are_recognised_even_if_the_first_record_is_long(tmp_path):
    content = (json.dumps({"tags": [], "title": "x", "text": "café thé " * 9000}) + "\n") * 2
    assert indexed(tmp_path, "wiki_00", content.encode())[:2] == (2, 36000)


def test_a_folder_gives_its_texts_and_names_what_it_skipped(tmp_path):
    (tmp_path / "corpus/deep").mkdir(parents=True)
    for name in ("a.txt", "deep/b.txt", ".hidden", "README.md"):
        (tmp_path / "corpus" / name).write_text("one two\nthree")
    (tmp_path / "corpus/picture.png").write_bytes(bytes(range(256)))
    result = build_reference(tmp_path / "corpus", tmp_path / "corpus/index")
    assert (result.documents, result.skipped) == (4, [str(tmp_path / "corpus/picture.png")])
    assert build_reference(tmp_path / "corpus", tmp_path / "corpus/index", whole_files=True).documents == 2
    assert build_reference([tmp_path / "corpus/*.txt", tmp_path / "corpus/a.txt"], tmp_path / "one").documents == 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.txt", b"", "no words"),
        ("signs.txt", b"... ?\n", "no words"),
        ("picture.png", bytes(range(256)), "no readable text"),
        ("cut.gz", FORMS["corpus.txt.gz"][:-200], "truncated"),
        ("cut.jsonl", JSON_LINES[:-20], "Line 400 of .* cut short"),
        ("cut.parquet", FORMS["corpus.parquet"][:-200], "damaged"),
        ("numbers.parquet", written(TABLE.select("id").write_parquet), "no column of texts among id"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_corpus_is_refused(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        indexed(tmp_path, name, content)


def test_a_document_past_the_limit_is_refused(tmp_path, small_pieces, monkeypatch):
    monkeypatch.setattr(documents, "_LONGEST_DOCUMENT", 1000)
    with pytest.raises(InputError, match="holds a document of over"):
        indexed(tmp_path, "long.txt", b"word " * 1000)
