"""The page, in headless Chromium."""

import base64
import io
import shutil

import pytest
from PIL import Image, ImageChops

import isthmus

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
expect.set_options(timeout=30_000)

DROP = """([name, base64]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([Uint8Array.from(atob(base64), (c) => c.charCodeAt(0))], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        pytest.skip("Chromium is not on PATH")
    flags = [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails on a script error, or if the page wants anything from another site."""
    faults = []
    with browser.new_context() as context:

        def open_page(server, path="/", width=1100):
            def check_origin(request):
                if not request.url.removeprefix("blob:").startswith((server.url, "data:")):
                    faults.append(request.url)

            page = context.new_page()
            page.set_viewport_size({"width": width, "height": 700})
            page.on("pageerror", lambda error: faults.append(error))
            page.on(
                "console", lambda line: "Content Security Policy" in line.text and faults.append(line.text)
            )
            page.on("request", check_origin)
            page.goto(server.url + path)
            return page

        yield open_page
    assert not faults


def drop(page, name, data):
    page.evaluate(DROP, [name, base64.b64encode(data).decode()])


def download(page):
    with page.expect_download() as started:
        page.locator("#download").press("Enter")
    return started.value.suggested_filename, started.value.path().read_bytes()


def test_a_dropped_picture_is_compared_and_its_download_can_be_viewed(server, visit, png, isth):
    page = visit(server)
    drop(page, "photo.png", png)
    expect(page.locator("tbody th")).to_have_text(["Original", "Isthmus", "AVIF", "WebP", "JPEG"])
    assert download(page) == ("photo.isth", isth)

    drop(page, "no extension", isth)
    expect(page.locator("#status")).to_contain_text("decoded")
    expect(page.get_by_alt_text("Decoded by Isthmus")).to_be_visible()
    expect(page.get_by_label("Wipe")).to_be_hidden()
    assert Image.open(io.BytesIO(download(page)[1])).tobytes() == isthmus.decompress(isth).tobytes()


def test_it_works_by_keyboard_alone(server, visit, png):
    page = visit(server)

    def tab_to(name):
        for _ in range(15):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.id") == name:
                return
        pytest.fail(f"Tab never reaches #{name}")

    with page.expect_file_chooser() as chooser:
        tab_to("choose")
        page.keyboard.press("Enter")
    chooser.value.set_files({"name": "a.png", "mimeType": "image/png", "buffer": png})
    tab_to("quality")
    page.keyboard.press("Home")
    expect(page.locator("#download")).to_be_visible()
    tab_to("download")
    assert download(page)[1] == isthmus.compress(png, quality=0)

    tab_to("stage")
    page.keyboard.type("+++")
    expect(page.locator("#zoom")).to_have_text("1600%")
    left = page.locator("#after").bounding_box()["x"]
    page.keyboard.press("ArrowRight")
    assert page.locator("#after").bounding_box()["x"] < left
    assert page.locator("#after").bounding_box() == page.locator("#before").bounding_box()

    # At each end of the wipe the screen holds one picture's own pixels, in squares of 16.
    tab_to("wipe")
    for key, shown in ("End", Image.open(io.BytesIO(png))), ("Home", isthmus.decompress(download(page)[1])):
        page.get_by_label("Wipe").press(key)
        box, stage = page.locator("#after").bounding_box(), page.locator("#stage").bounding_box()
        x, y = (int(stage[side] - box[side] + 100) // 16 for side in "xy")
        clip = {"x": box["x"] + 16 * x, "y": box["y"] + 16 * y, "width": 256, "height": 256}
        screen = Image.open(io.BytesIO(page.screenshot(clip=clip))).convert("RGB")
        seen = screen.resize((16, 16), Image.Resampling.NEAREST)
        assert not ImageChops.difference(seen, shown.crop((x, y, x + 16, y + 16))).getbbox()


def test_a_narrow_screen_fits_a_tiff_with_a_name_full_of_markup(server, visit, picture):
    page = visit(server, width=320)
    name = '<b>写真</b> "1"' + "x" * 90 + ".tiff"
    drop(page, name, picture(format="TIFF"))
    expect(page.locator("#download")).to_be_visible()
    expect(page.locator("#name")).to_have_text(name)
    assert page.evaluate("document.getElementById('before').naturalWidth") == 96
    assert page.evaluate("document.documentElement.scrollWidth") == 320

    drop(page, "notes.txt", b"not a picture")
    expect(page.get_by_role("alert")).to_contain_text("Error")
    expect(page.locator("#download")).to_be_hidden()
    expect(page.locator("#stage")).to_be_hidden()


def test_it_asks_for_the_api_key_and_then_carries_on(serve, visit, png, isth):
    page = visit(serve(api_key="right"))
    drop(page, "a.png", png)
    for key in "wrong", "right":
        page.get_by_label("API key").fill(key)
        page.get_by_label("API key").press("Enter")
        if key == "wrong":
            expect(page.get_by_role("alert")).to_contain_text("key is wrong")
    expect(page.locator("#download")).to_be_visible()
    assert download(page)[1] == isth


def test_the_reference_shows_every_route(server, visit):
    page = visit(server, "/docs")
    expect(page.locator("h2")).to_contain_text(list(server.get("/openapi.json").json()["paths"]))
    expect(page.locator("main")).to_contain_text("1, 2, 4, 8, 16, 32")
    expect(page.locator("main")).not_to_contain_text("undefined")
