"""`sartor view`, in headless Chromium. Screenshots are left in each test's folder."""

import base64
import io
import shutil
import urllib.error
import urllib.request
from contextlib import closing

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from clips import stride
from harness import Command, blobs_in
from sartor.formats.glb import write_glb
from sartor.sample import sample_photo
from sartor.synth.scanner import scan
from sartor.synth.subjects import make_subject

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-background-networking", "--disable-quic"]
MARKUP = "<img src=x onerror=alert(1)>.glb"
SLOW_MS = 300_000

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def url(tmp_path_factory, in_dress, in_coat):
    folder = tmp_path_factory.mktemp("viewer")
    (folder / "her.glb").write_bytes(write_glb(in_dress))
    (folder / MARKUP).write_bytes(write_glb(in_coat))
    with closing(Command(folder, folder / "home", 60)) as sartor:
        process = sartor.start("view", "her.glb", MARKUP, "--no-browser")
        line = process.stdout.readline()
        assert line.startswith("Viewing on http://127.0.0.1:"), process.stderr.read()
        yield line.split()[-1]
    assert blobs_in(folder / "home") == []


@pytest.fixture(scope="module")
def browser():
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)) as x,
    ):
        yield x


@pytest.fixture
def page(browser, url):
    page, faults = browser.new_page(viewport={"width": 960, "height": 640}), []
    page.on("pageerror", faults.append)
    page.on("console", lambda x: x.type == "error" and "status of 400" not in x.text and faults.append(x.text))
    page.on("request", lambda x: x.url.startswith((url, "blob:", "data:")) or faults.append(x.url))
    page.goto(url)
    expect(page.locator("#layers input")).to_have_count(4, timeout=SLOW_MS)
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def look(page, tmp_path):
    def look(name):
        """The canvas, once all that was asked for is drawn."""
        expect(page.locator("#work")).to_be_hidden(timeout=SLOW_MS)
        page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        return np.array(Image.open(io.BytesIO(page.screenshot(path=tmp_path / f"{name}.png"))), int)[:, 300:, :3]

    return look


def changed(first, second):
    return (np.abs(first - second).max(2) > 25).mean()


def drop(page, name, data):
    files = page.evaluate_handle(
        """([name, bytes]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([Uint8Array.from(atob(bytes), (x) => x.charCodeAt(0))], name));
            return transfer;
        }""",
        [name, base64.b64encode(data).decode()],
    )
    page.dispatch_event("#canvas", "drop", {"dataTransfer": files})


def test_orbit_layers_and_poses(page, look):
    whole = look("whole")
    page.uncheck("[name=dress]")
    assert changed(whole, look("no dress")) > 0.03
    page.check("[name=dress]")
    assert changed(whole, look("again")) == 0
    page.select_option("#pose", "rest")
    assert changed(whole, look("rest")) > 0.005
    page.select_option("#pose", "own")
    assert changed(whole, look("again")) == 0
    page.fill("#apart", "1")
    apart = look("apart")
    assert changed(whole, apart) > 0.05
    page.drag_and_drop("#canvas", "#canvas", source_position={"x": 300, "y": 300}, target_position={"x": 400, "y": 300})
    assert changed(apart, look("orbited")) > 0.02


def test_try_on_and_names_stay_text(page, look):
    before = look("before")
    page.select_option("#garments", label=f"coat from {MARKUP}")
    page.click("#try")

    expect(page.locator("#layers")).to_contain_text("outer (coat)", timeout=SLOW_MS)
    expect(page.locator("#fit")).to_contain_text("guessed height of 160")
    assert changed(before, look("tried on")) > 0.03
    assert page.locator("img").count() == 0


def test_a_dropped_clip_plays(page, look):
    drop(page, "stride.bvh", stride())
    expect(page.locator("#playback")).to_be_visible(timeout=SLOW_MS)
    expect(page.locator("#time")).not_to_have_value(page.input_value("#time"))
    page.fill("#time", "0.05")
    first = look("first")
    page.fill("#time", "0.5")
    assert changed(first, look("middle")) > 0.01


def test_a_dropped_scan_is_shown_by_layer(page, look, body):
    truth = scan(make_subject(body, 3, draped=False), 0, 20_000)
    table = io.BytesIO()
    np.savetxt(table, np.c_[1000 * truth.points[:, [2, 0, 1]], truth.normals[:, [2, 0, 1]]], "%.2f")
    drop(page, "person.xyz", table.getvalue())
    expect(page.locator("#poses")).to_be_hidden(timeout=SLOW_MS)
    whole = look("scan")
    page.uncheck("[name=shoes]")
    rows = np.flatnonzero((np.abs(whole - look("barefoot")).max(2) > 25).any(1))
    assert rows.min() > len(whole) / 2  # so it stands upright
    page.fill("#apart", "0.8")
    assert changed(whole, look("apart")) > 0.03


def test_a_dropped_photo_is_reconstructed_with_progress(page, look, body):
    drop(page, "notes.jpg", b"not a picture")
    expect(page.locator("#error")).to_contain_text("not an image", timeout=SLOW_MS)
    png = io.BytesIO()
    sample_photo(body).save(png, "PNG")
    drop(page, "figure.png", png.getvalue())

    expect(page.locator("#stage")).to_contain_text("reconstruction", timeout=SLOW_MS)
    expect(page.locator("#layers")).to_contain_text("pants", timeout=SLOW_MS)
    assert look("reconstructed").std() > 20


@pytest.mark.parametrize(
    "path", ["../items", "../wrong/items", "../../server.py", "three/../gallery.py", "file?item=99"]
)
def test_nothing_else_is_served(url, path):
    root, secret = url.rstrip("/").rsplit("/", 1)
    address = f"{root}/{path.removeprefix('../')}" if path.endswith("items") else f"{root}/{secret}/{path}"
    with pytest.raises(urllib.error.HTTPError, match="404"):
        urllib.request.urlopen(address)
