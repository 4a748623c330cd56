"""The texture stage of docs/photo-coding.md, line by line. It shares no code with the product."""

from collections import defaultdict

import numpy as np
from reference import Stream, apply_convolution, by_cell, rounded


def read_map(payload, shape):
    stream, losses, tallies = Stream(payload), np.zeros((*shape, 2), int), defaultdict(lambda: [0, 0])
    for y, x in np.ndindex(shape):
        left = losses[y, x - 1] if x else losses[y - 1, x] if y else (0, 0)
        above, surprise = losses[y - 1, x] if y else left, 0
        for level, (a, b) in enumerate(zip(left, above, strict=True)):
            loss = guess = np.clip((a + b + (a > b)) // 2 + surprise - np.sign(surprise), 0, 9)
            unrest, lean = min(abs(a - b) + abs(surprise), 2), np.sign(surprise if level else b - a)
            if stream.answer(tallies[level, "differs", unrest]):
                is_lower = guess == 9 or (guess > 0 and stream.answer(tallies[level, "lower", lean]))
                way = -1 if is_lower else 1
                loss += way
                while 0 < loss < 9 and stream.answer(tallies[level, "on", unrest == 2]):
                    loss += way
            losses[y, x, level], surprise = loss, loss - guess
    return losses


def interpolated(values, grid):
    for length in grid:
        after, share = np.divmod(2 * np.arange(length) + 9, 16)
        first, second = (values.take(index, 0, mode="clip") for index in (after - 1, after))
        values = ((16 - share[:, None]) * first + share[:, None] * second).T
    return rounded(values, 8)


def scrambled(x):
    x = np.asarray(x % 2**32, np.uint32) * np.uint32(0x9E3779B1)
    x = (x ^ x >> 15) * np.uint32(0x85EBCA6B)
    return ((x ^ x >> 13) * np.uint32(0xC2B2AE35)).astype(np.int64)


def noise(seed, index, grid):
    rows = scrambled(seed + 128 * np.arange(grid[0]) + index)
    bits = scrambled(rows[:, None] + np.arange(16 * grid[1]))
    return 2 * np.dstack([bits >> 8 & 255, bits >> 24]).reshape(*grid, 32) - 255


def drawn(pixels, payload, seed, step, decoder):
    height, width, channels = pixels.shape
    grid = -(-height // 4), -(-width // 4)
    losses = read_map(payload, (-(-height // 32), -(-width // 32)))
    total = losses.sum(-1)
    amplitude = (total > 0) * (np.take([8, 10, 13], total % 3) << total // 3)
    luma = pixels.astype(int) @ ([1, 2, 1] if channels == 3 else [4])
    luma = np.pad(luma, ((0, -height % 4), (0, -width % 4)), "edge")
    around = np.pad(luma, 2, "edge")
    for _ in range(2):
        around = rounded(np.lib.stride_tricks.sliding_window_view(around, 5, 0) @ [1, 4, 6, 4, 1], 2).T
    fine = (16 * luma - around).reshape(grid[0], 4, grid[1], 4).swapaxes(1, 2).reshape(*grid, 16)

    made, layers = {}, decoder.model["texture"]
    for index, layer in enumerate(layers[:-1]):
        if layer["op"] == "luma":
            out = rounded(fine * interpolated(2**20 // (48 + 2 * amplitude), grid)[..., None], 15)
        elif layer["op"] == "hints":
            own = 32 * losses - 128
            smooth = [interpolated(own[..., level], grid) for level in range(2)]
            feature = np.full(grid, (np.clip(step, 384, 2112) - 1344) // 3)
            out = np.dstack([*smooth, by_cell(own, 4, grid), (luma[1::4, 1::4] >> 2) - 128, feature])
        elif layer["op"] == "noise":
            out = noise(seed, index, grid)
        elif layer["op"] == "product":
            first, second = (np.clip(made[name], -383, 383) for name in layer["inputs"])
            out = rounded(first * second, 7)
        else:
            out = apply_convolution(layer, made, decoder.tensors)
        made[layer["output"]] = out * by_cell(total > 0, 4, grid)[..., None]

    change = np.clip(made[layers[-1]["inputs"][0]], -1023, 1023)
    change = rounded(change * interpolated(amplitude, grid)[..., None], 11)
    change = change.reshape(*grid, 4, 4).swapaxes(1, 2).reshape(4 * grid[0], 4 * grid[1], 1)
    return np.clip(pixels + change[:height, :width], 0, 255).astype(np.uint8)
