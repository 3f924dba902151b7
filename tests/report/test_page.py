import re
from base64 import b64decode
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib.figure import Figure

from wherewalk.core.sections import Section
from wherewalk.report.figures.style import literal, panels, styled
from wherewalk.report.html.page import Chart, Heading, Notice, render_page, write_page

NASTY = "_<b>a'b\"c</b> $x^$ {{ 7 * 7 }} 東京"


@styled()
def chart():
    figure, (axes,) = panels()
    axes.loglog([1, 100], [1, 100], label=literal(NASTY))
    axes.legend()
    return Chart(figure, NASTY)


@pytest.mark.filterwarnings("error")
def test_text_stays_text_in_every_block():
    section = Section(NASTY, [(NASTY, NASTY)], (NASTY, NASTY), NASTY)
    page = render_page(NASTY, [Heading(NASTY), NASTY, Notice(NASTY), section, chart()], NASTY)
    assert "<b>" not in page
    assert page.count("&lt;b&gt;a&#39;b&#34;c&lt;/b&gt; $x^$ {{ 7 * 7 }} 東京") == 14
    picture = ElementTree.fromstring(b64decode(re.search('base64,([^"]*)', page)[1]))
    assert NASTY in "".join(picture.itertext())


def test_a_page_is_the_same_every_time_and_leaves_matplotlib_alone():
    assert render_page("t", [chart()]) == render_page("t", [chart()])
    assert not matplotlib.rcParams["axes.grid"]


def test_a_page_that_fails_leaves_the_old_one(tmp_path):
    write_page(path := tmp_path / "report.html", "Old", ["words"])
    broken = Figure()
    broken.text(0, 0, "$x^$")
    with pytest.raises(ValueError, match="x"):
        write_page(path, "New", [Chart(broken)])
    assert "<h1>Old</h1>" in path.read_text()
    assert list(tmp_path.iterdir()) == [path]
