import shutil
from base64 import b64decode
from copy import deepcopy
from dataclasses import replace
from html.parser import HTMLParser
from io import BytesIO

import numpy as np
import pytest
import shapely
from geopandas import GeoDataFrame
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from prospect.gis.cog import BandInfo
from prospect.pipeline.mapping import predict
from prospect.products import charts
from prospect.products.maps import unit_legend
from prospect.products.palette import RANK_RAMP
from prospect.products.pictures import Picture
from prospect.products.presentation import present_run
from tests.districts import read_map
from tests.products.presenting import LAYER, TITLE, UNIT, awkward_run, grid_of, map_of


@pytest.fixture
def run(tmp_path_factory):
    return awkward_run(tmp_path_factory)


class Report(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed((folder / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]

    @property
    def sections(self):
        return [section["id"] for section in self.all("section")]


def presented(run, tmp_path, **changes):
    folder = shutil.copytree(run.out, tmp_path / "out", ignore=shutil.ignore_patterns(".prospect"))
    present_run(replace(run.findings, **changes), folder)
    return Report(folder)


def test_the_verdict_comes_first_and_every_part_follows(run):
    report, metrics = Report(run.out), run.findings.metrics
    parts = "verdict map targets validation drivers evidence search deposits provenance"
    assert report.sections == parts.split()
    expected = [*metrics["validation"]["verdict"], *metrics["provenance"]["inputs"].values()]
    assert all(text in report.text for text in [*expected, metrics["provenance"]["recipe"]])
    assert sum("data-rank" in row for row in report.all("tr")) == len(run.findings.targets) > 0
    assert sum(svg.get("aria-label") == "Rose diagram" for svg in report.all("svg")) == 1


def test_users_text_stays_text_and_nothing_is_fetched(run):
    report = Report(run.out)
    assert all(text in report.text for text in (TITLE, UNIT.replace("\x0b", " "), LAYER))
    assert len(report.all("script")) == 1
    attributes = [pair for _, each in report.tags for pair in each.items()]
    assert not [name for name, _ in attributes if name.startswith("on")]
    assert all(value.startswith("data:") for name, value in attributes if name in ("src", "href"))


def test_the_picture_has_the_colours_that_its_legend_gives_to_the_geotiff(run):
    data = b64decode(Report(run.out).all("image")[0]["href"].split(",")[1])
    pixels, rank = np.array(Image.open(BytesIO(data)).convert("RGB")), read_map(run.out / "prospectivity.tif")
    stops, colours, _ = zip(*RANK_RAMP, strict=True)
    expected = np.dstack([np.interp(rank, stops, channel) for channel in np.transpose(colours)])
    assert np.abs(pixels - expected).max() < 7


def test_a_prediction_says_that_it_is_untested(run, tmp_path):
    predict(run.out / "model.prospect", run.district.variant("new", **_without_deposits(run)), tmp_path)
    report = Report(tmp_path)
    assert "has not been tested here" in report.text
    assert "AUC" not in report.text
    assert not {"validation", "deposits"} & set(report.sections)


def _without_deposits(run):
    magnetics = run.district.tables["layers"]["magnetics"]
    return {"deposits": None, "layers": run.district.layers("geology", "faults", **{LAYER: magnetics})}


def test_an_untestable_map_with_no_targets(run, tmp_path):
    metrics = run.findings.metrics | {"validation": {"auc": None, "verdict": ["It could not be tested."]}}
    report = presented(run, tmp_path, metrics=metrics, targets=run.findings.targets[:0])
    assert "It could not be tested." in report.text
    assert "No patch of top-ranked ground" in report.text
    assert report.all("section")[0]["class"] == "untested"


def test_a_hundred_layers_and_thousands_of_deposits_stay_small(run, tmp_path):
    rng, metrics = np.random.default_rng(0), deepcopy(run.findings.metrics)
    grid = grid_of(32750, 500_000, 7_500_000, 6.25, (1280, 1600))
    noise = rng.random(grid.shape)  # the worst case for compression
    points = shapely.points(*grid.xy(*(rng.random((2, 5000)) * np.reshape(grid.shape, (2, 1)))))
    metrics["response"] *= 50
    metrics["deposits"]["dropped"] = [
        {"row": row, "reason": "merged with another in the same cell"} for row in range(2, 3002)
    ]
    report = presented(
        run,
        tmp_path,
        metrics=metrics,
        maps=run.findings.maps | {"prospectivity": map_of("prospectivity", noise, grid)},
        evidence=[map_of(f"layer_{number}", noise, grid) for number in range(200)],
        deposits=GeoDataFrame(geometry=points, crs=grid.crs),
    )
    assert (tmp_path / "out" / "report.html").stat().st_size < 5e6
    assert len(report.all("image")) == 204
    assert "merged with another in the same cell3,000" in report.text


@pytest.mark.parametrize("count", [1, 5, 300])
def test_each_class_keeps_its_colour_and_gaps_are_white(count):
    band = BandInfo("units", classes=unit_legend([f"unit {code}" for code in range(count)], 1))
    source = map_of("units", [[*band.classes, np.nan]], grid_of(32750, 0, 0, 1, (1, count + 1)), band)
    pixels = np.array(Picture.of(source, 400).image.convert("RGB"))[0]
    assert list(map(tuple, pixels)) == [*(colour for _, colour in band.classes.values()), (255, 255, 255)]


@given(st.lists(st.floats(width=32, allow_infinity=False), min_size=1, max_size=9))
def test_any_values_get_a_rising_ramp(values):
    picture = Picture.of(map_of("any", [values], grid_of(32750, 0, 0, 1, (1, len(values)))), 10)
    assert (np.diff([key.value for key in picture.keys]) > 0).all()
    assert ((np.array(picture.image.convert("RGB"))[0] == 255).all(axis=1) == np.isnan(values)).all()


def test_a_petal_points_along_its_strike():
    points = np.array(charts.rose([0] * 4 + [9] + [0] * 13).replace("M", "").split(), float).reshape(-1, 2)
    east, down = points[np.hypot(*points.T) > 99].T
    assert sorted(np.degrees(np.arctan2(east, -down)).round() % 360) == [40, 50, 220, 230]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser, run):
    with browser.new_context(offline=True, viewport={"width": 1200, "height": 900}) as context:
        page, surprises = context.new_page(), []
        for event in ("pageerror", "console", "requestfailed"):
            page.on(event, lambda what: surprises.append(what))
        page.on("dialog", lambda dialog: (surprises.append(dialog.message), dialog.dismiss()))
        page.goto((run.out / "report.html").as_uri())
        page.evaluate("document.querySelector('#map').scrollIntoView()")
        yield page
        assert not surprises


def test_the_map_pans_and_zooms_with_a_true_scale_bar(page):
    image = page.locator("#view image").first
    whole = image.bounding_box()
    x, y = round(whole["x"] + 0.3 * whole["width"]), round(whole["y"] + 0.6 * whole["height"])
    page.mouse.dblclick(x, y)
    near = image.bounding_box()
    assert near["width"] == pytest.approx(2 * whole["width"], rel=0.01)
    assert (near["x"] + 0.3 * near["width"], near["y"] + 0.6 * near["height"]) == pytest.approx((x, y), abs=2)
    number, unit = page.inner_text("#scale").split()
    shown = page.locator("#scale").bounding_box()["width"] / near["width"] * 10_000  # the district's width
    assert shown == pytest.approx(float(number) * {"km": 1000, "m": 1}[unit], rel=0.01)

    page.mouse.down()
    page.mouse.move(x - 70, y + 40)
    page.mouse.up()
    moved = image.bounding_box()
    assert (moved["x"] - near["x"], moved["y"] - near["y"]) == pytest.approx((-70, 40), abs=1)
    page.click("#zoom-all")
    assert image.bounding_box() == pytest.approx(whole, abs=1)


def test_layers_switch_and_a_row_finds_its_target(page):
    assert page.title() == TITLE
    before = page.locator("#view").screenshot()
    page.select_option("#layer", label="geology: unit")
    assert "granite" in page.locator(".legend:visible").inner_text()
    assert page.locator("#view image:visible").count() == 1
    assert page.locator("#view").screenshot() != before
    page.uncheck("[data-shows=deposit-marks]")
    assert page.is_hidden("#deposit-marks")

    page.get_by_role("button", name=f"{LAYER}: value").click()
    assert page.input_value("#layer") == f"{LAYER}: value"
    assert page.evaluate("[...document.images].every(image => image.naturalWidth == 100)")
    page.click("tr[data-rank='1']")
    target, view = (page.locator(each).bounding_box() for each in ("path[data-rank='1']", "#view"))
    assert target["x"] + target["width"] / 2 == pytest.approx(view["x"] + view["width"] / 2, abs=2)
