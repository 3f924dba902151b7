import json
import re
import shutil
from base64 import b64decode
from io import BytesIO

import pandas as pd
import pyarrow as pa
import pytest
from matplotlib.image import imread
from townsfolk import commuters

from wherewalk import compare
from wherewalk.formats.write.tables import with_metadata

REAL, OTHER = commuters(300, spread_m=1500), commuters(300, seed=1, spread_m=1500)
NASTY = "</script><b>$x^$'\""


def hermits(people, x_m, y_m=540_000.0):
    """People who never leave one remote spot."""
    return commuters(people, seed=2, each=600).assign(user=lambda t: t.user + 1000, x_m=x_m, y_m=y_m)


def ours(records, level):
    return with_metadata(pa.table(records), {"synthetic": True, "privacy": {"level": level, "min_people": 2}})


@pytest.fixture
def page(tmp_path):
    def make(*sets, **options):
        compare(*sets, report=tmp_path / "report.html", **options)
        return (tmp_path / "report.html").read_text()

    return make


def maps_in(page):
    return {one["name"]: one["pictures"] for one in json.loads(re.search("const maps = (.*);", page)[1])}


def test_the_maps_do_not_change_with_where_a_lone_person_lives(page):
    def maps(x_m, **options):
        real, copies = (pd.concat([base, hermits(n, x_m)]) for base, n in ((REAL, 1), (OTHER, 30)))
        sets = {
            "real too": real,
            "unpooled": ours(copies, "personal"),
            "barely pooled": ours(copies, "pooled"),
        }
        return maps_in(text := page(real, sets, **options)), text

    (here, text), (there, _) = maps(541_200.0), maps(556_700.0)
    assert here == there
    assert not re.search(r"54[01],?[02]00", re.sub('base64,[^"]*', "", text))
    assert maps(541_200.0, min_people=1)[0]["Real"] != maps(556_700.0, min_people=1)[0]["Real"]


def test_north_is_up_and_each_hour_has_its_own_map(page):
    by_day = (REAL.time.dt.hour >= 12) * 6000.0
    real = REAL.assign(x_m=500_100.0, y_m=500_100 + by_day)
    pictures = maps_in(page(real, real))["Real"]
    images = [imread(BytesIO(b64decode(url.partition(",")[2]))) for url in pictures]
    rows = [image.sum(axis=(1, 2)).argmin() for image in images[:24]]
    assert rows == [rows[0]] * 12 + [rows[0] - 12] * 12


def test_the_verdict_comes_first_and_names_stay_text(page):
    text = page(REAL, {NASTY: OTHER}, title=NASTY, units="miles")
    assert text.index('id="verdict"') < text.index('id="maps"')
    assert "Daily range, mi" in text
    assert text.count("</script>") == 1
    assert "<b>$" not in text
    assert "http" not in re.sub('base64,[^"]*|http-equiv', "", text)


@pytest.mark.real
def test_the_report_works_offline_in_chromium(page, tmp_path):
    from playwright.sync_api import sync_playwright

    page(REAL, {NASTY: OTHER, "copy": REAL})
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        tab, trouble = browser.new_context(offline=True).new_page(), []
        tab.on("pageerror", lambda error: trouble.append(error))
        tab.on("console", lambda message: trouble.append(message.text))
        tab.on("request", lambda request: request.url.startswith("http") and trouble.append(request.url))
        tab.goto((tmp_path / "report.html").as_uri())
        assert tab.locator(".map b").all_inner_texts() == ["Real", NASTY, "copy"]
        noon = tab.locator(".maps").screenshot()
        tab.fill("#hour", "3")
        assert tab.inner_text("#when") == "03:00 to 04:00"
        assert tab.locator(".maps").screenshot() != noon
        tab.check("#whole-day")
        assert tab.inner_text("#when") == "Whole day"
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        tab.set_viewport_size({"width": 380, "height": 700})
        assert tab.evaluate("document.documentElement.scrollWidth") == 380
        assert not trouble
