"""Time, memory and disk of `nqtm reference build`: on the Wikipedia sample, on ten copies of it, and on a dump."""

import bz2
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from corpora import data

DATA = data()
DUMP_COPIES = 40
PAGES_IN_A_STREAM = 100


def build(label, source, folder):
    command = [Path(sys.executable).with_name("nqtm"), "reference", "build", source, "--output", folder / "index"]
    start = time.perf_counter()
    with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE) as process:
        result = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    seconds, busy = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    memory = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    size = sum(path.stat().st_size for path in (source.iterdir() if source.is_dir() else [source]))
    figures = size / 1e6, result["tokens"] / 1e6, seconds, busy, memory / 1e6, result["bytes"] / 1e6
    print(f"| {label} |", " | ".join(f"{figure:,.1f}" for figure in figures), "|", flush=True)
    shutil.rmtree(folder / "index")


def ten_copies(folder):
    for copy in range(10):
        for part in (DATA / "wikipedia").iterdir():
            shutil.copyfile(part, folder / f"{copy}-{part.name}")
    return folder


def multistream_dump(path):
    """The sample's pages many times over, packed as Wikipedia packs them."""
    xml = bz2.decompress((DATA / "enwiki-dump-sample.xml.bz2").read_bytes())
    head, *pages = xml.removesuffix(b"\n").removesuffix(b"</mediawiki>").split(b"<page>")
    streams = b"".join(
        bz2.compress(b"".join(b"<page>" + page for page in pages[first : first + PAGES_IN_A_STREAM]))
        for first in range(0, len(pages), PAGES_IN_A_STREAM)
    )
    path.write_bytes(bz2.compress(head) + streams * DUMP_COPIES + bz2.compress(b"</mediawiki>\n"))
    return path


if __name__ == "__main__":
    print("| Corpus | Input, MB | Tokens, millions | Seconds | CPU seconds | Peak memory, MB | Index, MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as copies:
        build("Wikipedia sample", DATA / "wikipedia", Path(scratch))
        build("Ten copies of it", ten_copies(Path(copies)), Path(scratch))
        build("Multistream dump", multistream_dump(Path(scratch) / "dump.xml.bz2"), Path(scratch))
