"""What fills a box of a screen or page: prose, code, tables, controls and charts."""

from collections.abc import Callable

import numpy as np

from isthmus.models.synthetic.canvas import Box, Canvas, noise, phrase, word

CODE_LINES = (
    "def _ ( _ , _ ):",
    "if _ > 0 :",
    "_ = _ ( ' , 0 )",
    "for _ in _ [ 0 ]:",
    "return _ * 0",
    "#",
    "",
)


def prose(canvas: Canvas, box: Box, style: str = "sans", printed: bool = False) -> None:
    """Paragraphs and headings; printed ones are justified and have no coloured links."""
    rng, (left, y, right, bottom) = canvas.rng, box
    leading, font = canvas.em * rng.uniform(1.2, 1.55), canvas.font(style)
    while y < bottom - leading:
        if rng.random() < 0.25 and y < bottom - 3 * leading:
            canvas.text(left, y, phrase(rng, 2), canvas.ink, style if printed else "bold", 1.4)
            y += 1.7 * leading
        words = " ".join(phrase(rng, rng.randint(4, 14)) + rng.choice("...,?") for _ in range(4)).split()
        while words and y < bottom - leading:
            ends = np.cumsum([font.getlength(word + " ") / canvas.zoom for word in words])
            count = max(1, int(np.searchsorted(ends, right - left)))
            slack = (right - left - ends[count - 1]) / max(count - 1, 1) if printed and words[count:] else 0
            x = left
            for text in words[:count]:
                colour = canvas.accents[0] if not printed and rng.random() < 0.05 else canvas.ink
                x = canvas.text(x, y, text + " ", colour, style) + slack
            words, y = words[count:], y + leading
        y += leading / 2


def code(canvas: Canvas, box: Box) -> None:
    rng, (left, top, right, bottom), em = canvas.rng, box, canvas.em
    depth = 0
    for number, y in enumerate(np.arange(top, bottom - em, 1.4 * em), rng.randrange(1, 900)):
        x = canvas.text(left, y, f"{number:3} " + "    " * depth, canvas.shade(0.4), "mono")
        pattern = rng.choice(CODE_LINES)
        for token in pattern.split():
            text, colour = {
                "_": (f"{word(rng)}_{word(rng)}", rng.choice((canvas.ink, canvas.accents[1]))),
                "0": (str(rng.randrange(1000)), canvas.accents[2]),
                "'": (f'"{phrase(rng, 2)}"', canvas.accents[3]),
                "#": (f"# {phrase(rng, 6)}", canvas.shade(0.55)),
            }.get(token, (token, canvas.accents[0] if token.isalpha() else canvas.ink))
            x = canvas.text(x, y, (text + " ")[: max(0, int((right - x) / (0.6 * em)))], colour, "mono")
        depth = min(depth + 1, 3) if pattern.endswith(":") else max(depth - (rng.random() < 0.4), 0)


def table(canvas: Canvas, box: Box) -> None:
    rng, (left, top, right, bottom), em = canvas.rng, box, canvas.em
    height, rule = em * rng.uniform(1.5, 2.2), canvas.shade(0.2) if rng.random() < 0.6 else None
    for x in np.arange(left, right - 3 * em, 7 * em):
        kind = rng.choice(("word", "word", "number", "number", "badge"))
        for row, y in enumerate(np.arange(top, bottom - height, height)):
            canvas.box((x, y, x + 7 * em + 1, y + height + 1), canvas.shade(0.05 * (row % 2 == 0)), rule)
            text_top = y + (height - 1.15 * em) / 2
            if row and kind == "badge":
                canvas.box((x + 3, y + 2, x + 6 * em, y + height - 2), canvas.accent(0.3), radius=em / 2)
            text = f"{rng.lognormvariate(5, 2):,.2f}" if row and kind == "number" else phrase(rng)[:8]
            canvas.text(x + em / 2, text_top, text, canvas.ink, "sans" if row else "bold")


def controls(canvas: Canvas, box: Box) -> None:
    rng, (left, top, right, bottom), em = canvas.rng, box, canvas.em
    for y in np.arange(top, bottom - 3 * em, 3.6 * em):
        canvas.box((left, y, right, y + 3.2 * em), canvas.shade(0.03), canvas.shade(0.15), em / 2)
        canvas.icon(left + em / 2, y + em / 2, 2.2 * em)
        canvas.text(left + 3.3 * em, y + 0.4 * em, phrase(rng, 2), canvas.ink, "bold")
        canvas.text(left + 3.3 * em, y + 1.7 * em, phrase(rng, 4), canvas.shade(0.6), scale=0.85)
        canvas.box(
            (right - 6 * em, y + 0.7 * em, right - em / 2, y + 2.5 * em), canvas.accent(), radius=em / 3
        )
        canvas.text(right - 5.4 * em, y + em, phrase(rng)[:7], canvas.paper)


def chart(canvas: Canvas, box: Box) -> None:
    rng, em = canvas.rng, canvas.em
    left, top, right, bottom = box[0] + 2.5 * em, box[1] + 2 * em, box[2] - em, box[3] - 2 * em
    canvas.text(left, box[1], phrase(rng, 3), canvas.ink, "bold")
    for tick, y in enumerate(np.arange(bottom, top, -3 * em)):
        canvas.line([(left, y), (right, y)], canvas.shade(0.15 if tick else 0.8))
        canvas.text(box[0], y - em / 2, str(25 * tick), canvas.shade(0.7), scale=0.85)
    for year, x in enumerate(np.arange(left, right, 4.5 * em), rng.randrange(1950, 2020)):
        canvas.text(x, bottom + em / 3, str(year), canvas.shade(0.7), scale=0.85)
    kind = rng.choice(("lines", "lines", "bars", "dots"))
    xs = np.linspace(left, right, 8 if kind == "bars" else rng.choice((15, 40, 120)), endpoint=False)
    for series, colour in enumerate(canvas.accents[: rng.randint(2, 4)]):
        walk = np.cumsum(noise(rng, len(xs)))
        ys = bottom - (bottom - top) * (0.1 + 0.9 * (walk - walk.min()) / np.ptp(walk))
        points, bar = list(zip(xs, ys, strict=True)), (xs[1] - xs[0]) / 5
        if kind == "lines":
            canvas.line(points, colour, rng.randint(1, 3))
        for x, y in points:
            if kind == "bars":
                canvas.box((x + series * bar, y, x + (series + 1) * bar - 1, bottom), colour)
            elif kind == "dots":
                canvas.box((x - 3, y - 3, x + 3, y + 3), colour, radius=3)


def flowchart(canvas: Canvas, box: Box) -> None:
    rng, (left, top, right, bottom), em = canvas.rng, box, canvas.em
    above: list[float] = []
    for y in np.arange(top, bottom - 2.5 * em, 5.5 * em):
        row = [x + rng.uniform(0, em) for x in np.arange(left, right - 6 * em, 9 * em) if rng.random() < 0.8]
        for x in row:
            if above:
                source = min(above, key=lambda other: abs(other - x) * rng.uniform(0, 1) + rng.uniform(0, em))
                start, tip = complex(source + 3.5 * em, y - 3 * em), complex(x + 3.5 * em, y - 1)
                back = (start - tip) / abs(start - tip) * em / 2
                arrow = start, tip, tip + back * (1 + 0.5j), tip + back * (1 - 0.5j), tip
                canvas.line([(p.real, p.imag) for p in arrow], canvas.shade(0.8), 1 + em // 16)
            canvas.box(
                (x, y, x + 7 * em, y + 2.5 * em), canvas.accent(0.35), canvas.ink, rng.choice((0, 4, em))
            )
            canvas.text(x + em, y + 0.7 * em, phrase(rng, 2)[:9], canvas.ink)
        above = row


def fill(canvas: Canvas, box: Box, painters: list[Callable[[Canvas, Box], None]]) -> None:
    """Splits the box until its parts are a few dozen letters wide, and fills each with one painter."""
    rng, (left, top, right, bottom), em = canvas.rng, box, canvas.em
    share = rng.uniform(0.4, 0.6)
    if right - left > 48 * em:
        middle = left + share * (right - left)
        parts = (left, top, middle, bottom), (middle, top, right, bottom)
    elif bottom - top > 26 * em:
        middle = top + share * (bottom - top)
        parts = (left, top, right, middle), (left, middle, right, bottom)
    else:
        canvas.box(box, canvas.paper, canvas.shade(0.12))
        rng.choice(painters)(canvas, (left + em, top + em, right - em, bottom - em / 2))
        return
    for part in parts:
        fill(canvas, part, painters)
