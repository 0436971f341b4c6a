"""Make docs/report.png, a picture of the report on the made-up sample: `python docs/screenshot.py [WORKSPACE]`.

With no workspace, one is trained: first on the sample up to the day before its late story breaks, then on the rest.
"""

import io
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright

from nqtm.store.demo import demo_file

CUT = "2025-04-07"
WIDTH, HEIGHT = 1080, 940  # Of each of the two views of the page.
SECTIONS = ["body", "#topics"]


def nqtm(workspace: Path, *arguments: object) -> None:
    subprocess.run([Path(sys.executable).with_name("nqtm"), *map(str, arguments), "--workspace", workspace], check=True)


def trained(folder: Path) -> Path:
    header, *rows = demo_file().read_text(encoding="utf-8").splitlines()
    for name, late in ("early.csv", False), ("late.csv", True):
        (folder / name).write_text("\n".join([header, *(row for row in rows if (row >= CUT) == late)]), "utf-8")
        nqtm(folder / "workspace", "run", folder / name)
    return folder / "workspace"


def photograph(report: Path) -> Image.Image:
    picture = Image.new("RGB", (WIDTH * len(SECTIONS), HEIGHT))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
        page.goto(report.as_uri())
        for place, section in enumerate(SECTIONS):
            page.locator(section).evaluate("section => section.scrollIntoView()")
            picture.paste(Image.open(io.BytesIO(page.screenshot())), (place * WIDTH, 0))
    return picture


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.html"
        nqtm(Path(sys.argv[1]) if sys.argv[1:] else trained(Path(scratch)), "report", "--output", report)
        small = photograph(report).quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3, dither=Image.Dither.NONE)
        small.save(Path(__file__).with_name("report.png"), optimize=True)
