"""The page, in headless Chromium."""

import base64
import io
import re
import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps

import isthmus
from isthmus.server.static_files import BROWSER_DECODER

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
expect.set_options(timeout=30_000)

DROP = """([name, base64]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([Uint8Array.from(atob(base64), (c) => c.charCodeAt(0))], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
SNAPSHOT = """async (image) => {
    await image.decode();
    const canvas = document.createElement("canvas");
    Object.assign(canvas, { width: image.naturalWidth, height: image.naturalHeight });
    canvas.getContext("2d").drawImage(image, 0, 0);
    return canvas.toDataURL();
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
    with browser.new_context(has_touch=True) as context:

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
    expect(page.locator("#download[href]")).to_be_visible()
    with page.expect_download() as started:
        page.locator("#download").press("Enter")
    return started.value.suggested_filename, started.value.path().read_bytes()


def shown(page, side):
    """The pixels of the picture on one side, as the browser has decoded them."""
    expect(page.locator(f"#{side}:not(.stale)")).to_be_visible()
    url = page.locator(f"#{side}").evaluate(SNAPSHOT)
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB")


def test_either_side_shows_any_version_and_the_peers_have_the_same_size(server, visit, png, isth):
    page = visit(server)
    drop(page, "photo.png", png)
    assert download(page) == ("photo.isth", isth)
    assert np.array_equal(shown(page, "left"), Image.open(io.BytesIO(png)))
    assert np.array_equal(shown(page, "right"), isthmus.decompress(isth))
    for side, format in ("left", "webp"), ("right", "avif"):
        page.get_by_label(f"{side} side").select_option(format)
        peer = server.post(f"/page/peer?format={format}&size={len(isth)}", content=png).content
        expect(page.locator(f"#{side}-label")).to_contain_text(f"{len(peer)} B")
        difference = np.asarray(shown(page, side), int) - Image.open(io.BytesIO(peer))
        assert np.abs(difference).mean() < 1

    page.get_by_label("Left side").select_option("jpeg")
    page.get_by_label("Quality").fill("0")
    expect(page.locator("#left-label")).to_contain_text("JPEG cannot get as small as Isthmus's")


def test_an_opened_file_shows_its_own_facts_and_not_the_last_options(server, visit, png, isth):
    page = visit(server)
    drop(page, "photo.png", png)
    page.get_by_label("Lossless").check()
    expect(page.get_by_label("Quality")).to_be_disabled()
    exact = download(page)[1]
    assert exact == isthmus.compress(png, lossless=True)

    drop(page, "no extension", isth)
    expect(page.locator("#facts")).to_contain_text("photo, lossy")
    for name in "Wipe", "Options", "Sizes":
        expect(page.get_by_label(name, exact=True)).to_be_hidden()
    assert np.array_equal(shown(page, "right"), isthmus.decompress(isth))
    assert np.array_equal(Image.open(io.BytesIO(download(page)[1])), isthmus.decompress(isth))

    drop(page, "photo.png.isth", exact)
    expect(page.locator("#facts")).to_contain_text("lossless")
    expect(page.locator("#download")).to_have_text("Download .png")  # It has the pixels, but not the bytes.
    name, original = download(page)
    assert name == "photo.png"
    assert np.array_equal(Image.open(io.BytesIO(original)), Image.open(io.BytesIO(png)))


@pytest.mark.skipif(not BROWSER_DECODER.is_dir(), reason="the npm package has not been built")
def test_files_open_in_the_browser_itself_once_the_package_is_built(server, visit, png, isth, picture):
    page, uploads, jpeg = visit(server), [], picture(format="JPEG")
    page.on("request", lambda request: request.method == "POST" and uploads.append(request.url))
    for file, facts in (isth, "photo, lossy"), (isthmus.compress(png, lossless=True), "photo, lossless"):
        drop(page, "a.isth", file)
        expect(page.locator("#facts")).to_contain_text(facts)
        expect(page.get_by_role("status").last).to_contain_text("in this browser")
        assert np.array_equal(shown(page, "right"), isthmus.decompress(file))
        assert np.array_equal(Image.open(io.BytesIO(download(page)[1])), isthmus.decompress(file))
    drop(page, "a.jpg.isth", isthmus.compress(jpeg, lossless=True))
    expect(page.locator("#download")).to_have_text("Download the original")
    assert (download(page), uploads) == (("a.jpg", jpeg), [])


def test_without_the_package_the_service_opens_them(server, visit, isth):
    page = visit(server)
    page.route("**/static/isthmus/*", lambda route: route.fulfill(status=404))
    drop(page, "a.isth", isth)
    expect(page.get_by_role("status").last).to_contain_text("by the service")
    assert np.array_equal(shown(page, "right"), isthmus.decompress(isth))


def test_the_further_options_reach_the_service_and_only_fitting_models_are_offered(server, visit, picture):
    page, cutout = visit(server), picture(mode="RGBA")
    page.get_by_text("More options").click()
    expect(page.get_by_label("Model")).to_contain_text("psnr")
    expect(page.get_by_label("Model")).not_to_contain_text("lossless")
    page.get_by_label("Max error").fill("3")
    expect(page.get_by_label("Model")).to_contain_text("lossless")
    expect(page.get_by_label("Model")).not_to_contain_text("psnr")
    page.get_by_label("Coding").select_option("photo")
    page.get_by_label("Drop hidden").check()
    with page.expect_request("**/v1/compress?*") as sent:
        drop(page, "a.png", cutout)
    assert sent.value.url.endswith("?max_error=3&coding=photo&drop_hidden=true")
    expect(page.locator("summary")).to_contain_text("3 in use")
    assert download(page)[1] == isthmus.compress(cutout, max_error=3, coding="photo", drop_hidden=True)


def test_where_neither_side_can_be_drawn_the_reasons_and_the_menus_stay(serve, visit, png, picture):
    page = visit(serve(max_memory=30_000_000))
    drop(page, "large.png", picture(600, 600))
    for side, format in ("left", "webp"), ("right", "jpeg"):
        page.get_by_label(f"{side} side").select_option(format)
        expect(page.locator(f"#{side}-label")).to_contain_text("not compared")
    page.get_by_label("Left side").select_option("original")
    page.get_by_label("Right side").select_option("isthmus")

    damaged = picture(format="JPEG")[:100]
    page.get_by_label("Lossless").check()
    drop(page, "damaged.jpg", damaged)
    expect(page.locator("#right-label")).to_contain_text("comes back byte for byte")
    expect(page.locator("#left-label")).to_contain_text("Not shown")
    expect(page.get_by_label("Left side")).to_be_visible()
    assert isthmus.restore(download(page)[1]) == damaged


def test_any_file_is_kept_byte_for_byte_and_downloaded_as_the_original(server, visit):
    page, text = visit(server), b"Not a picture. " * 20
    page.get_by_label("Remove EXIF").check()
    page.get_by_label("Byte for byte").check()
    expect(page.get_by_label("Remove EXIF")).to_be_disabled()
    drop(page, "notes.txt", text)
    expect(page.locator("#right-label")).to_contain_text("comes back byte for byte")
    name, stored = download(page)
    drop(page, name, stored)
    expect(page.locator("#download")).to_have_text("Download the original")
    assert download(page) == ("notes.txt", text)


def test_a_stripped_jpeg_is_not_called_lossless_or_the_original(server, visit, picture):
    page, jpeg = visit(server), picture(format="JPEG", comment="A remark")
    page.get_by_label("Lossless").check()
    drop(page, "a.jpg", jpeg)
    expect(page.get_by_role("row", name="Isthmus")).to_contain_text("byte for byte")
    page.get_by_label("Remove EXIF").check()
    expect(page.get_by_role("row", name="Isthmus")).to_contain_text("stripped")
    expect(page.locator("#notices")).to_contain_text("not the original file")

    drop(page, "a.jpg.isth", download(page)[1])
    expect(page.locator("#download")).to_have_text("Download .jpg")
    expect(page.locator("#facts")).to_contain_text("stripped")
    assert b"A remark" not in download(page)[1]


def test_errors_lie_by_their_cause_and_go_with_it(server, visit, png, isth):
    page = visit(server)
    page.route("**/v1/compress?*", lambda route: route.fulfill(status=503), times=1)
    drop(page, "a.png", png)
    expect(page.get_by_role("alert")).to_have_text("The service is busy.")
    page.get_by_role("button", name="Try again").click()
    assert download(page)[1] == isth
    expect(page.get_by_role("alert")).to_have_count(0)

    page.get_by_text("More options").click()
    page.get_by_label("Max error").fill("5000")
    expect(page.locator("#options").get_by_role("alert")).to_contain_text("0 to 4095")
    expect(page.locator("#download")).not_to_have_attribute("href", re.compile("."))
    page.get_by_label("Max error").fill("")
    with page.expect_request("**/v1/compress?quality=75&texture=false"):
        page.get_by_label("texture").check()
    expect(page.get_by_role("alert")).to_have_count(0)

    page.route("**/static/isthmus/*", lambda route: route.fulfill(status=404))
    drop(page, "a.isth", isth)
    shown(page, "right")
    page.route("**/v1/decompress?*", lambda route: route.fulfill(status=503), times=1)
    page.locator("#download").click()
    expect(page.locator("aside").get_by_role("alert")).to_contain_text("try again")
    assert download(page)[0] == "a.png"
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_original_is_upright_and_still_whatever_the_browser_makes_of_the_file(server, visit, picture):
    exif = Image.Exif()
    exif[0x0112] = 6
    turned = picture(format="WEBP", lossless=True, exif=exif)
    animated = picture(format="GIF", save_all=True, append_images=[Image.new("RGB", (96, 64))], duration=20)
    page = visit(server)
    for data in turned, animated:
        drop(page, "picture", data)
        expect(page.locator("#download[href]")).to_be_visible()
        upright = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")
        assert np.array_equal(shown(page, "left"), upright)
    expect(page.locator("#notices")).to_contain_text("frame")


def test_the_quality_label_agrees_with_the_slider_after_back(server, visit):
    page = visit(server)
    page.get_by_label("Quality").fill("20")
    page.goto(server.url + "/health")
    page.go_back()
    expect(page.locator("#model option").nth(1)).to_be_attached()
    assert page.locator("#quality-value").text_content() == page.get_by_label("Quality").input_value()


def test_on_a_phone_work_shows_its_progress_nothing_moves_and_a_pinch_zooms(serve, gate, visit, picture):
    page = visit(serve(), width=320)

    def places():
        return [page.locator(part).bounding_box() for part in ("#tools", "#choose", "#quality", "#download")]

    at_first, name = places(), '<b>写真</b> "1"' + "x" * 90 + ".tiff"
    drop(page, name, picture(format="TIFF"))
    expect(page.locator("#right-label")).to_have_text(re.compile(r"Compressing… \d+\ss"))
    expect(page.get_by_role("progressbar")).to_be_visible()
    assert shown(page, "left").size == (96, 64)
    assert places() == at_first
    gate.open()
    expect(page.get_by_role("row", name="JPEG")).to_contain_text("quality")
    expect(page.get_by_role("progressbar")).to_be_hidden()
    expect(page.locator("#name")).to_have_text(name)
    assert places() == at_first
    assert page.evaluate("document.documentElement.scrollWidth") == 320

    width, touch = page.locator("#left").bounding_box()["width"], page.context.new_cdp_session(page)
    for kind, fingers in ("touchStart", (100, 220)), ("touchMove", (40, 280)), ("touchEnd", ()):
        points = [{"x": x, "y": 250, "id": index} for index, x in enumerate(fingers)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    expect(page.locator("#left")).to_have_css("width", f"{2 * width:g}px")

    drop(page, "notes.txt", b"not a picture")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("not a picture in a known", re.I))
    expect(page.locator("#download")).not_to_have_attribute("href", re.compile("."))
    expect(page.locator("#stage")).to_be_hidden()
    assert places() == at_first


def test_it_works_by_keyboard_alone(server, visit, png):
    page = visit(server)

    def tab_to(name):
        for _ in range(20):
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
    decoded = shown(page, "right")
    tab_to("download")
    assert download(page)[1] == isthmus.compress(png, quality=0)

    tab_to("stage")
    page.keyboard.type("+++")
    expect(page.locator("#zoom")).to_have_text("1600%")
    left = page.locator("#right").bounding_box()["x"]
    page.keyboard.press("ArrowRight")
    assert page.locator("#right").bounding_box()["x"] < left
    assert page.locator("#right").bounding_box() == page.locator("#left").bounding_box()

    # At each end of the wipe the screen holds one picture's own pixels, in squares of 16.
    tab_to("wipe")
    for key, picture in ("End", Image.open(io.BytesIO(png))), ("Home", decoded):
        page.get_by_label("Wipe").press(key)
        box, stage = page.locator("#right").bounding_box(), page.locator("#stage").bounding_box()
        x, y = (int(stage[side] - box[side] + 160) // 16 for side in "xy")
        clip = {"x": box["x"] + 16 * x, "y": box["y"] + 16 * y, "width": 256, "height": 256}
        screen = Image.open(io.BytesIO(page.screenshot(clip=clip))).convert("RGB")
        seen = screen.resize((16, 16), Image.Resampling.NEAREST)
        assert np.array_equal(seen, picture.crop((x, y, x + 16, y + 16)))


def test_it_asks_for_the_api_key_and_then_carries_on(serve, visit, png, isth):
    page = visit(serve(api_key="right"))
    drop(page, "a.png", png)
    for key in "wrong", "right":
        page.get_by_label("API key").fill(key)
        page.get_by_label("API key").press("Enter")
        if key == "wrong":
            expect(page.locator("#key-form")).to_contain_text("key is wrong")
            expect(page.get_by_label("API key")).to_be_visible()
    assert download(page)[1] == isth
    assert shown(page, "left").size == (96, 64)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_reference_lists_every_route_and_sends_a_request(server, visit, png, isth):
    page = visit(server, "/docs")
    expect(page.locator(".opblock-summary-path")).to_have_text(
        list(server.get("/openapi.json").json()["paths"])
    )
    page.get_by_text("/v1/compress", exact=True).click()
    page.locator("input[type=file]").set_input_files(
        {"name": "a.png", "mimeType": "image/png", "buffer": png}
    )
    page.get_by_role("button", name="Execute").click()
    with page.expect_download() as started:
        page.get_by_role("link", name="Download file").click()
    assert started.value.path().read_bytes() == isth
