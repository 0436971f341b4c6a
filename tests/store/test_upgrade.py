"""Made-up files that release 0.1.0 misread. misread.json has the readings and the rows that it stored."""

import io
import json
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

from nqtm import InputError
from nqtm.store.headlines import Store
from nqtm.store.ingest import ingest
from nqtm.store.parts import HEADLINES
from nqtm.workspace import Workspace

FOLDERS = Path(__file__).parents[1] / "sources" / "cases", Path(__file__).with_name("misread")
FILES = {path.name: path for folder in FOLDERS for path in folder.iterdir()}
STORED = json.loads(Path(__file__).with_name("misread.json").read_bytes())
THEN = datetime(2025, 1, 1, tzinfo=UTC)
NEW = "Swans nest by the old mill"
ITEM = f"<item><title>{NEW}</title><pubDate>17 Mar 2024 09:00 GMT</pubDate></item></channel>"
TWEET = {"tweet": {"id_str": "104", "created_at": "Sun Mar 17 09:00:00 +0000 2024", "full_text": NEW, "lang": "en"}}
# What a further row replaces at the end of each file, and with what.
MORE = {
    "created_only.rss": ("</channel>", ITEM),
    "relative_link.rss": ("</channel>", ITEM),
    "link_as_text.atom": ("</feed>", f"<entry><title>{NEW}</title><id>2</id></entry></feed>"),
    "json_in_script.js": ("\n]", f",\n{json.dumps(TWEET, indent=1)}\n]"),
    "deleted_marks.jsonl": ("\n", f'\n{{"body": "{NEW}", "created_utc": 1710766000}}\n'),
    "single_quotes.csv": ("\n", f"\nTown;{NEW}\n"),
    "summary_and_comment.csv": ("\n", f"\n{NEW},AB-4,17/Mar/24 3:05 PM,\n"),
    "three_header_rows.csv": ("\n", f"\n2024-03-17 09:00:00,100,{NEW}\n"),
    "unread_dates.csv": ("\n", f"\n{NEW},2024-03-17 10:00\n"),
    "version_as_date.csv": ("\n", f"\n{NEW},2,4.2.14,2024-03-17 09:00:00\n"),
    "zone_in_brackets.csv": ("\n", f"\n{NEW},2024-03-17 02:10 (UTC+8)\n"),
    "clipped_marks.csv": ("\n", f"\n{NEW},https://a.test/4\n"),
    "seven_bit.csv": ("\n", f"\n{NEW}\n"),
    "html_titles.atom": ("</feed>", f"<entry><title>{NEW}</title><id>2</id></entry></feed>"),
    "plain_content.json": ("\n]", f',\n{{"id": "2", "content_text": "{NEW}"}}\n]'),
}
# A row to forget: words of it as it was stored, and as it is read now.
FORGOTTEN = {
    "search_export.zip": ("best lamp",) * 2,
    "single_quotes.csv": ("Council votes",) * 2,
    "summary_and_comment.csv": ("agent0", "Printer"),
    "unread_dates.csv": ("number 5",) * 2,
}


def grown(name):
    if name in MORE:
        start, _, end = FILES[name].read_bytes().rpartition(MORE[name][0].encode())
        return start + MORE[name][1].encode() + end
    with zipfile.ZipFile(FILES[name]) as old, zipfile.ZipFile(packed := io.BytesIO(), "w") as new:
        for member in old.namelist():
            text = old.read(member).decode()
            last = text.splitlines()[-1].partition(",")[2]
            new.writestr(member, text + f"{NEW},{last}\n" * (member == "Queries.csv"))
    return packed.getvalue()


def store_of_first_release(workspace, path, rows, forgotten):
    readings = STORED[Path(path).name]["readings"]
    undated = THEN if readings[0]["is_feed"] else None
    kept = [
        (id, text, datetime.fromisoformat(date) if date else undated, THEN, path, url, None, 1, False)
        for id, text, date, url in rows
        if id not in forgotten
    ]
    workspace.store.mkdir(parents=True)
    pl.DataFrame(kept, HEADLINES, orient="row").write_parquet(part := workspace.store / "headlines-1.parquet")
    manifest = {"format": 1, "ingests": 1, "origins": {path: {"source": path, "readings": readings, "digest": "0"}}}
    manifest["parts"] = [{"file": part.name, "rows": len(kept), "bytes": part.stat().st_size}]
    if forgotten:
        pl.DataFrame({"id": forgotten, "lasting": True}).write_parquet(workspace.store / "forgotten-1.parquet")
        manifest["forgotten"] = "forgotten-1.parquet"
    (workspace.store / "manifest.json").write_text(json.dumps(manifest))


def rows_of(workspace):
    known = pl.when(pl.col("published") != pl.col("ingested")).then("published")
    return sorted(Store(workspace).scan().select("text", known, "url").collect().rows(), key=str)


@pytest.mark.parametrize("forgetting", [False, True])
@pytest.mark.parametrize("name", STORED)
def test_a_misread_file_is_replaced_and_not_doubled(workspace, write, tmp_path, name, forgetting):
    path, rows = write(name, grown(name)), STORED[name]["rows"]
    then, now = FORGOTTEN.get(name, ("Ferry" if "Ferry" in rows[0][1] else "Printer",) * 2)
    forgotten = [row[0] for row in rows if forgetting and then in row[1]]
    assert len(forgotten) == forgetting
    # From last week's export, which had the same path.
    earlier = [["1" * 20, "Printer jams", None, None], ["2" * 20, NEW, "2024-03-10T09:00:00+00:00", None]]
    store_of_first_release(workspace, path, [*earlier, *rows], forgotten)
    before = rows_of(workspace)
    try:
        ingest(fresh := Workspace(tmp_path / "fresh"), [path])
    except InputError:
        with pytest.raises(InputError):
            ingest(workspace, [path])
        assert rows_of(workspace) == before
        return
    expected = [row for row in rows_of(fresh) if not (forgetting and (now in row[0] or then in row[0]))]
    expected += [("Printer jams", None, None), (NEW, datetime(2024, 3, 10, 9, tzinfo=UTC), None)]
    for _ in range(2):
        ingest(workspace, [path])
        assert rows_of(workspace) == sorted(expected, key=str)
        write(name, grown(name) + b"\n")
