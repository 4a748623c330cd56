"""Each kind of picture, from a source of randomness and a size."""

import itertools
from random import Random

import numpy as np
from PIL import Image, ImageFilter

from isthmus.models.synthetic import panels
from isthmus.models.synthetic.canvas import Canvas, from_hls, noise, phrase


def _smooth_noise(rng: Random, size: int, cells: int) -> np.ndarray:
    return np.asarray(
        Image.fromarray(noise(rng, cells, cells)).resize((size, size), Image.Resampling.BICUBIC)
    )


def _picture(values: np.ndarray) -> Image.Image:
    return Image.fromarray(np.clip(np.round(values), 0, 255).astype(np.uint8))


def screenshot(rng: Random, size: int) -> Image.Image:
    """An application window: tool bar, side bar, and panels of code, tables, controls and charts."""
    canvas = Canvas(rng, size, rng.choice((1, 3)), dark=rng.random() < 0.4)
    em = canvas.em
    top, left = 2.6 * em, 9 * em if size > 30 * em and rng.random() < 0.7 else 0
    canvas.box((0, 0, size, top), rng.choice((canvas.shade(0.12), canvas.accent(0.4))))
    for x in np.arange(em / 2, size, 9 * em):
        canvas.icon(x, em / 2, 1.6 * em)
        canvas.text(x + 2.1 * em, 0.7 * em, phrase(rng)[:10], canvas.ink)
    for y in np.arange(top, size if left else 0, 2 * em):
        canvas.box((0, y, left, y + 2 * em), canvas.accent(0.3) if rng.random() < 0.1 else canvas.shade(0.06))
        canvas.icon(em / 2, y + 0.4 * em, 1.2 * em)
        canvas.text(2.2 * em, y + 0.4 * em, phrase(rng), canvas.shade(0.8))
    panels.fill(
        canvas,
        (left, top, size, size),
        [
            panels.code,
            panels.code,
            panels.table,
            panels.controls,
            panels.controls,
            panels.chart,
            panels.prose,
        ],
    )
    return canvas.finish()


def text(rng: Random, size: int) -> Image.Image:
    """Prose or code on a screen, at times with the colour fringes of subpixel rendering."""
    canvas = Canvas(rng, size, rng.choice((1, 3)), dark=rng.random() < 0.3)
    box = canvas.em, canvas.em, size - canvas.em, size
    if rng.random() < 0.3:
        panels.code(canvas, box)
    else:
        panels.prose(canvas, box, rng.choice(("sans", "sans", "serif")))
    if canvas.zoom == 3 and rng.random() < 0.6:
        zoomed = np.asarray(canvas.image)
        planes = [np.roll(zoomed[..., channel], 1 - channel, axis=1) for channel in range(3)]
        return Image.fromarray(np.dstack(planes)).reduce(3)
    return canvas.finish()


def diagram(rng: Random, size: int) -> Image.Image:
    """Line, bar and scatter charts, and boxes joined by arrows."""
    canvas = Canvas(rng, size, rng.choice((1, 3, 3, 3)), dark=rng.random() < 0.2)
    panels.fill(canvas, (0, 0, size, size), [panels.chart, panels.chart, panels.flowchart])
    return canvas.finish()


def gradient(rng: Random, size: int) -> Image.Image:
    """Linear, radial or cloudy blends, from vivid to so faint that any banding shows."""
    y, x = np.mgrid[:size, :size] / size - np.reshape([rng.random(), rng.random()], (2, 1, 1))
    fields = [x * rng.gauss(0, 1) + y * rng.gauss(0, 1), np.hypot(x, y), _smooth_noise(rng, size, 3)]
    values = np.array([rng.uniform(0, 255) for _ in range(3)])
    for field in rng.sample(fields, 2):
        share = (field - field.min()) / np.ptp(field) * rng.choice((0.2, 0.6, 1))
        values = values + (np.array([rng.uniform(0, 255) for _ in range(3)]) - values) * share[..., None]
    return _picture(values + rng.choice((0, 0, 0.6)) * noise(rng, size, size, 1))


def _printed_page(rng: Random, size: int, ems: tuple[int, ...]) -> Canvas:
    canvas = Canvas(rng, size, 2, dark=False)
    canvas.em, canvas.paper, canvas.ink = rng.choice(ems), (255, 255, 255), (0, 0, 0)
    canvas.box((0, 0, size, size), canvas.paper)
    margin, em = size * rng.uniform(0.05, 0.1), canvas.em
    canvas.text(
        margin, margin / 2, f"{rng.randrange(2, 400)}    {phrase(rng, 3).upper()}", canvas.ink, "serif", 0.8
    )
    edges = np.linspace(margin, size - margin + em, rng.choice((2, 3)) if size > 36 * em else 2)
    for left, right in itertools.pairwise(edges):
        panels.prose(
            canvas, (left, margin / 2 + 2 * em, right - em, size - margin / 2), "serif", printed=True
        )
    return canvas


def page(rng: Random, size: int) -> Image.Image:
    """A document page as a PDF viewer renders it."""
    return _printed_page(rng, size, (10, 12, 14, 18, 24)).finish()


def scan(rng: Random, size: int) -> Image.Image:
    """A book page as a scanner sees it: tinted, uneven paper, a little skew, blur and grain."""
    sheet = _printed_page(rng, size, (13, 14, 15, 16, 17)).image.convert("L")
    sheet = sheet.rotate(rng.uniform(-1.5, 1.5), Image.Resampling.BICUBIC, fillcolor=255)
    sheet = sheet.filter(ImageFilter.GaussianBlur(rng.uniform(0.6, 1.2))).reduce(2)
    inked = (1 - np.asarray(sheet) / 255) * (1.1 + 0.07 * _smooth_noise(rng, size, size // 8))
    inked += 0.04 * np.fliplr(
        np.asarray(sheet.filter(ImageFilter.GaussianBlur(1.5))) < 200
    )  # the reverse side
    paper = np.array(from_hls(rng.uniform(0.1, 0.14), rng.uniform(0.84, 0.92), rng.uniform(0.3, 0.55)))
    values = paper + (np.array([38, 32, 28]) - paper) * np.minimum(inked, 1)[..., None]
    values *= 1 + 0.012 * _smooth_noise(rng, size, 5)[..., None]
    return _picture(values + 1.2 * noise(rng, size, size, 1))


def stress(rng: Random, size: int) -> Image.Image:
    """A mosaic of what codecs find hardest: fine checkerboards, stripes, noise and flat extremes."""
    values = np.zeros((size, size, 3))
    side = -(-size // rng.choice((3, 4, 5)))
    for top, left in ((top, left) for top in range(0, size, side) for left in range(0, size, side)):
        tile = values[top : top + side, left : left + side]
        y, x = np.indices(tile.shape[:2]) // rng.choice((1, 1, 1, 2, 3, 4, 7))
        extreme = rng.random() < 0.5
        colours = np.array([rng.choice((0, 255)) if extreme else rng.randrange(256) for _ in range(6)])
        tile[:] = colours.reshape(2, 3)[
            rng.choice((x + y, x + y, x, y, (x + y) // 2, 0 * x, 0 * x, 0 * x)) % 2
        ]
        if np.ptp(tile, axis=(0, 1)).max() == 0 and rng.random() < 0.7:
            tile += 2 ** rng.uniform(1, 7) * noise(rng, *tile.shape[:2], rng.choice((1, 3)))
    return _picture(values)


KINDS = {kind.__name__: kind for kind in (screenshot, text, diagram, gradient, page, scan, stress)}
