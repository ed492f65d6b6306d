"""The report and the board, driven as a reader would. The failures are planted."""

import csv
import re
from dataclasses import replace

import numpy as np
import pytest

from posearena import leaderboard
from posearena.datasets.generate import generate
from posearena.drawing.scenes import Scenes
from posearena.formats import read_split
from posearena.leaderboard.pages import Command, Page, Section
from posearena.leaderboard.tables import Link, Table
from posearena.reporting.failures import cases
from posearena.structures import COCO, Poses
from tests.browsing import PHONE, chromium, column, fits, visiting
from tests.staging import compare_poses, flawed

GOOD, BAD = "蜂 نحلة मधुमक्खी", "</script><img src=x onerror=alert(1)><!--"
NOSE = COCO.joints.index("nose")
INVERTED, MISSED, MISLABELLED, UNLABELLED = (1, 4, 7), 2, 3, 5  # Pictures, of one person each.


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Both models move a nose and add a person. The bad one also inverts three, and misses one."""
    data, out = tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("out")
    generate(data, "coco", Scenes(train=1, val=10, people=(1, 1), height=(0.5, 0.9)))
    truth = read_split(data, "val")
    good = [replace(truth.people_in(row).as_poses(), boxes=None) for row in range(len(truth))]
    good[MISLABELLED].joints[0, NOSE] += (0, -40)
    person = good[UNLABELLED]
    good[UNLABELLED] = Poses.concatenate([person, replace(person, joints=person.joints + 300)])
    bad = [each.sides_swapped(COCO) if n in INVERTED else each for n, each in enumerate(good)]
    bad[MISSED] = bad[MISSED][:0]
    comparison = compare_poses(data, out, {GOOD: good, BAD: bad}, board=out / "board")
    return out, comparison, [name.split("/")[-1] for name in truth.images.files.tolist()]


def listed(page):
    return page.locator(".card bdi:last-child").all_text_contents()


def test_a_count_leads_to_its_bodies_which_can_be_filtered_and_opened(browser, planted):
    out, comparison, names = planted
    with (out / "report.files/bodies.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["error"] == "inversions"]
    worst_first = [row["picture"] for row in sorted(rows, key=lambda row: float(row["oks"]))]
    with visiting(browser, out / "report.html") as page:
        page.click("nav >> text=Errors")
        page.click("#errors tr:has-text('inversions') a")
        count = comparison.models[1].errors["inversions"].count
        page.get_by_text(f"3 people, with {count} such joints.").wait_for()
        assert sorted(listed(page)) == [names[row] for row in INVERTED]
        assert page.locator(".card image").count() == 3

        def layers(within):
            groups = page.locator(f"{within} [data-layer]")
            return set(groups.evaluate_all("all => all.map(each => each.dataset.layer)"))

        assert layers(".cards") == {"label", "1"}
        page.locator(".card").first.click()
        assert page.locator(".bar bdi").text_content().endswith(listed(page)[0])
        assert listed(page)[0] in worst_first[0]
        assert page.locator("dialog th").all_text_contents() == [GOOD, BAD]
        assert set(page.locator(".view text").all_text_contents()) == {"L", "R"}
        page.get_by_role("dialog").get_by_label(GOOD).check()
        page.get_by_role("dialog").get_by_label("Label", exact=True).uncheck()
        assert layers(".view") == {"0", "1"}
        drawn = page.locator(".view [data-layer='1']").get_attribute("color")
        assert (
            page.locator("#errors polygon[data-hint*=onerror]").first.get_attribute("fill") == drawn
        )
        page.keyboard.press("ArrowRight")
        assert page.locator(".bar bdi").text_content().endswith(listed(page)[1])
        page.keyboard.press("Escape")

        page.select_option("[name=joint]", label="nose")
        assert listed(page) == []
        page.select_option("[name=joint]", label="Any")
        page.get_by_label("Missed people", exact=True).and_(page.locator("input")).check()
        assert listed(page) == [names[MISSED]]
        page.select_option("[name=model]", label=GOOD)
        assert listed(page) == []
        page.get_by_label("Likely wrong labels").check()
        page.reload()  # The filters are in the address.
        assert listed(page) == [names[MISLABELLED], names[UNLABELLED]]
        assert page.locator(".card strong").all_text_contents() == ["nose", "Not labelled"]


def test_the_bands_of_a_filter_share_out_the_failures_on_a_phone(browser, planted):
    with visiting(browser, planted[0] / "report.html", PHONE, "#failures?model=1") as page:
        everyone = listed(page)
        assert len(everyone) == 6 and fits(page)
        for name in "size", "overlap":
            parts = []
            for band in [*range(1, page.locator(f"[name={name}] option").count()), 0]:
                page.select_option(f"[name={name}]", index=band)
                parts.append(listed(page))
            assert sorted(each for part in parts[:-1] for each in part) == sorted(everyone)
        page.locator(".card").last.click()
        assert page.locator("dialog").evaluate("it => it.scrollWidth <= it.clientWidth")


def test_plots_show_their_values_and_hostile_names_stay_text(browser, planted):
    out, comparison, _ = planted
    with visiting(browser, out / "report.html") as page:
        assert page.locator("img[onerror]").count() == 0
        assert {GOOD, BAD} <= set(column(page.locator("#accuracy table").first, "Model"))
        assert GOOD in page.locator("#errors svg text").all_text_contents()
        page.locator("#errors [data-hint*=onerror][data-hint*=inversions]").hover()
        cost = comparison.models[1].errors["inversions"].cost
        assert page.text_content(".hint") == f"{BAD}\nLeft/right inversions: {cost:.1f} AP lost"
        with page.expect_download() as download:
            page.click("#errors >> text=LaTeX")
        assert download.value.path().read_bytes() == (out / "report.files/errors.tex").read_bytes()


def test_the_board_sorts(browser, planted, tmp_path):
    leaderboard.export(leaderboard.standings(planted[0] / "board"), tmp_path / "board.html")
    with visiting(browser, tmp_path / "board.html", PHONE) as page:
        table = page.locator("table").first
        assert column(table, "Name") == [GOOD, BAD] and fits(page)
        table.get_by_role("button", name="AP", exact=True).click()
        assert column(table, "Name") == [BAD, GOOD]


def test_figures_sort_as_numbers_and_only_web_addresses_are_links(browser, tmp_path):
    figures = ["1,200", "n/a", "-3.5 (7)", "90", "9.5 to 11"]
    links = ["javascript:alert(1)", "https://example.org/?a=1&b=2", " data:text/html,a", "//a", ""]
    rows = [[Link(f"run {5**n}", links[n]), text] for n, text in enumerate(figures)]
    line = "posearena predict '<b>&.ckpt'"
    blocks = [Table(["Name", "Value"], rows), Command(line)]
    Page("Title", "Lead", [Section("Runs", blocks)]).write(tmp_path / "page.html")
    with visiting(browser, tmp_path / "page.html") as page:
        table, rising = page.locator("table"), ["-3.5 (7)", "9.5 to 11", "90", "1,200"]
        for expected in rising, rising[::-1]:
            page.click("th >> text=Value")
            assert column(table, "Value") == [*expected, "n/a"]
        page.click("th >> text=Name")
        assert column(table, "Name") == [f"run {5**n}" for n in range(5)]
        assert table.locator("a").get_attribute("href") == links[1]  # There is only one.
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page.click("text=Copy")
        assert page.evaluate("navigator.clipboard.readText()") == line


def test_without_pictures_or_room_it_draws_the_worst_and_says_so(browser, tmp_path, monkeypatch):
    data = tmp_path / "data"
    generate(data, "mpii", Scenes(train=1, val=12, size=(160, 120), people=(2, 4)))
    truth = read_split(data, "val")
    for row in range(len(truth)):
        truth.path(row).unlink(missing_ok=True)
    monkeypatch.setattr(cases, "MOST_CASES", 12)
    (model,) = compare_poses(data, tmp_path, {"only": flawed(truth, 0, 4)}).models
    with (tmp_path / "report.files/bodies.csv").open() as file:
        scores = [float(row["score"]) for row in csv.DictReader(file) if not row["body"]]
    with visiting(browser, tmp_path / "report.html", place="#failures?kind=false_people") as page:
        assert f"worst of the {model.errors['false_people'].count} " in page.text_content(".tally")
        titles = " ".join(page.locator(".card strong").all_text_contents())
        shown = [float(score) for score in re.findall(r"\d\.\d\d", titles)]
        assert 0 < len(shown) < len(scores)
        np.testing.assert_allclose(shown, sorted(scores)[::-1][: len(shown)], atol=0.006)
        assert page.locator(".card image").count() == 0
        assert page.locator(".card [data-layer='0'] circle").count() > len(shown)
        assert "12 are drawn on grey" in page.text_content("#failures > p")
