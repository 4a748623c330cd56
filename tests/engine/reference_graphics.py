"""A slow decoder that follows docs/graphics-coding.md line by line, and shares no code with the product.

It reads the starting weights from the table that the specification names.
"""

import bisect
import itertools
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from reference import Stream, wrap
from reference_container import take_varint
from reference_lossless import clamp

TABLE = (Path(__file__).parents[2] / "codec/core/src/graphics/weights.c").read_text().partition("= {")[2]
STARTING_WEIGHTS = [1024 * int(number) for number in re.findall(r"-?\d+(?=[,\s]*[-\d/}])", TABLE)]
BIASES, TAPS, RUNS = 7280, 11376, 11544

AROUND = [(-1, 0), (0, -1), (-1, -1), (1, -1), (-2, 0), (0, -2), (-2, -1), (2, -1), (-1, -2)]
AROUND += [(1, -2), (-3, 0), (0, -3), (-2, -2), (2, -2), (-3, -1), (3, -1), (-1, -3), (1, -3)]
W, N, NW, NE, WW, NN, NNE, WWW = 0, 1, 2, 3, 4, 5, 9, 10
MEDIAN, LINEAR, COPIED, BLENDED, RECALLED, SLOPED = range(6)


def _squashed():
    odds, upper = 2**32, []
    for _ in range(4096):
        upper.append(2**48 // (2**32 + odds))
        odds = odds * 4283353945 >> 32
    return [65536 - each for each in upper[:0:-1]] + upper


SQUASHED = _squashed()
STRETCHED = [bisect.bisect_left(SQUASHED, 16 * index + 8) - 4095 for index in range(4096)]


def squash(logit):
    return SQUASHED[clamp(logit, -4095, 4095) + 4095]


def mix(a, b, *more):
    product = (a * 0x2C1B3C6D + b + 1) * 0x9E3779B1 % 2**32
    return mix(product ^ product >> 15, *more) if more else product ^ product >> 15


def digest(pixel):
    return pixel * 0x9E3779B97F4A7C15 % 2**64 >> 32


def part(pixel, channel):
    return pixel >> 16 * channel & 0xFFFF


def length(number):
    return abs(number).bit_length()


def signed(number):
    return 2 * length(number) - (number < 0)


def difference(a, b):
    return max(abs(part(a, channel) - part(b, channel)) for channel in range(4))


def packed(values, bits=1):
    return sum(value << bits * index for index, value in enumerate(values))


class Match(NamedTuple):
    distance: int = 0
    score: int = 0


class Candidate(NamedTuple):
    match: Match
    colour: int
    unlike: int
    merit: int

    def opinion(self, colour):
        return (self.colour == colour) | self.unlike << 1 | (length(self.match.score) + 1) // 2 << 4


class Mixer:
    def __init__(self, data):
        self.stream, self.weights, self.counters = Stream(data), list(STARTING_WEIGHTS), defaultdict(int)

    def answer(self, logit):
        """And the error."""
        yes = 1 - self.stream.step([0, squash(logit), 65536], 16)
        return yes, 65536 * yes - squash(logit)

    def add(self, index, change):
        self.weights[index] = wrap(self.weights[index] + change)

    def decide(self, kind, contexts, first_set, second_set):
        weights, total, voters = self.weights, 0, []
        doubting, first, second = (16 * (65 * kind + row) for row in (0, 1 + first_set, 33 + second_set))
        keys = [mix(context, 16 * kind + index) for index, context in enumerate(contexts)]
        for index, key in enumerate(keys):
            counter = self.counters[key >> 14]
            is_known = counter and counter >> 8 & 255 == key & 255
            chance, rate = (counter >> 16, counter & 255) if is_known else (32768, 170)
            vote = STRETCHED[chance >> 4]
            doubt = (vote * rate >> 6) + 256 * (rate == 170)
            total += vote * (wrap(weights[first + index] + weights[second + index]) >> 4)
            total += doubt * (weights[doubting + index] >> 4)
            voters.append((key, chance, rate, vote, doubt))
        biases = [BIASES + (key >> 20) for key in keys[:7]]
        yes, error = self.answer((wrap(total) >> 12) + sum(weights[index] >> 8 for index in biases))
        for index in biases:
            self.add(index, error + 16 >> 5)
        for index, (key, chance, rate, vote, doubt) in enumerate(voters):
            for start, factor in (first, vote), (second, vote), (doubting, doubt):
                self.add(start + index, factor * error + 2**16 >> 17)
            chance += (65535 * yes - chance) * rate >> 8
            self.counters[key >> 14] = (
                chance << 16 | (key & 255) << 8 | rate - (5 * rate**2 >> 11) - (rate > 4)
            )
        return yes


class Band:
    def __init__(self, data, shape, maximum, bound):
        self.mixer, (self.height, self.width, self.channels) = Mixer(data), shape
        self.colours, self.maximum, self.bound = 3 if self.channels > 2 else 1, maximum, bound
        self.stride = self.width + 6
        self.around = [dx + dy * self.stride for dx, dy in AROUND]
        self.pixels, self.marks = ([value] * self.stride * (self.height + 3) for value in (0, 3))
        self.slots, self.recalled = defaultdict(lambda: (0, 0, 0)), defaultdict(int)
        self.matches, self.run_biases, self.losses = (
            defaultdict(Match),
            defaultdict(int),
            defaultdict(lambda: [0] * 6),
        )
        self.match, self.left_behind, self.novel, self.quiet_rows = Match(), 0, 0, 0

    def decode(self):
        pixels, marks, stride, rows = self.pixels, self.marks, self.stride, []
        for start in range(3 * stride + 3, len(pixels), stride):
            pixels[start - 3 : start] = [pixels[start - stride]] * 3
            self.run, self.breaks, self.calm = 0, 0, min(length(self.quiet_rows), 7)
            self.quiet_rows += 1
            for x, at in enumerate(range(start, start + self.width)):
                pixel, outcome = self.pixel(x, at)
                pixels[at] = pixel
                marks[at] = (pixel == pixels[at - 1]) | (pixel == pixels[at - stride]) << 1 | outcome << 2
            pixels[at + 1 : at + 4] = [pixel] * 3
            rows.append([[part(pixel, c) for c in range(self.channels)] for pixel in pixels[start : at + 1]])
        return np.array(rows)[..., [1, 0, 2, 3][: self.channels]] if self.colours == 3 else np.array(rows)

    def pixel(self, x, at):
        def common(*places):
            return (
                int(np.bitwise_and.reduce([self.marks[at + dx + dy * self.stride] for dx, dy in places])) & 3
            )

        trend = common((-1, 0), (-2, 0), (-1, -1), (0, -1), (1, -1), (2, -1), (0, -2), (1, -2))
        pixel, matches = self.pixels[at - (1 if trend & 1 else self.stride)], (self.match, self.matches[x])
        refused = []
        if trend and not any(match.score and self.pixels[at - match.distance] != pixel for match in matches):
            far, age = common((-2, -1), (3, -1), (-1, -2), (2, -2), (3, -2)), min(length(self.run), 7)
            latest, above = ((match.score > 0) + (match.score > 7) + (match.score > 63) for match in matches)
            chosen = (
                RUNS + 32 * trend + 8 * far + age,
                RUNS + 128 + 32 * trend + 8 * latest + 2 * above + (self.breaks > 0),
                RUNS + 256 + 16 * self.calm + 4 * self.breaks + age // 2,
            )
            yes, error = self.mixer.answer(
                wrap(sum(self.mixer.weights[i] for i in chosen) + self.run_biases[x]) >> 11
            )
            for index in chosen:
                self.mixer.add(index, error)
            self.run_biases[x] += 8 * error
            if yes:
                self.run += 1
                return pixel, 0
            self.breaks, self.quiet_rows, refused = min(self.breaks + 1, 3), 0, [pixel]
        self.run = 0
        return Site(self, x, at).by_proposals(refused)


class Site:
    def __init__(self, band, x, at):
        self.band, self.x, self.at = band, x, at
        self.near = near = [band.pixels[at + offset] for offset in band.around]
        names = [digest(pixel) for pixel in near]
        self.keys = [mix(names[W], 0), mix(names[N], 1, names[NN]), mix(names[W], 2, names[N])]
        self.keys.append(mix(names[W], 3, names[WW], names[WWW]))
        sums = list(itertools.accumulate(names, lambda total, name: total * 0x2C1B3C6D + name))
        self.keys += [mix(sums[count - 1], shape) for shape, count in enumerate((4, 6, 10, 18), 4)]
        self.marks = [band.marks[at + offset] for offset in band.around[:4]]
        self.history = packed([mark >> 2 for mark in self.marks], 2)
        self.activity = length(sum(difference(near[a], near[b]) for a, b in ((W, NW), (N, NW), (N, NE))))

        slots = [band.slots[key >> 15] for key in self.keys]
        self.known = {i: slot for i, slot in enumerate(slots) if slot[2] and slot[1] == self.keys[i] & 0xFFFF}
        self.followed = [band.pixels[self.known[i][0]] if i in self.known else 0 for i in range(8)]
        matches = [band.match, *(band.matches[x + dx] for dx in (0, 1, 3))]
        if (longest := max(self.known, default=0)) > 1:
            matches.append(Match(at - self.known[longest][0]))
        self.candidates = []
        for match in matches:
            if match.distance and all(match.distance != other.match.distance for other in self.candidates):
                copy = at - match.distance
                wrong = [band.pixels[copy + offset] != near[i] for i, offset in enumerate(band.around)]
                count = sum(wrong) + sum(wrong[:4])
                unlike = min(count if count < 3 else 2 + count // 3, 7)
                self.candidates.append(
                    Candidate(match, band.pixels[copy], unlike, 32 + length(match.score) - count)
                )
        self.best = self.best_of(self.candidates)
        self.rival = self.best_of([one for one in self.candidates if one.colour != self.best.colour])

    def best_of(self, candidates):
        return max([Candidate(Match(), self.near[W], 7, 0), *candidates], key=lambda one: one.merit)

    def median(self, channel):
        west, north, corner = (part(self.near[place], channel) for place in (W, N, NW))
        return sorted([west, north, west + north - corner])[1]

    def by_proposals(self, refused):
        best, rival, ends_run = self.best, self.rival, len(refused)
        listed = refused + [best.colour] * (best.unlike == 0)
        for shape in reversed(range(8)):
            listed += [self.followed[shape]] * (shape in self.known)
            listed += [best.colour] * (shape == 4 and (best.unlike < 6 or best.match.score > 0))
            listed += [rival.colour] * (shape == 2 and (rival.unlike < 5 or rival.match.score > 0))
        listed += [self.near[W], self.near[N]] + [self.band.left_behind] * (self.history != 255)
        self.listed = listed = list(dict.fromkeys(listed))
        index = next((index for index in range(ends_run, len(listed)) if self.offer(index, ends_run)), None)
        pixel, outcome = (self.by_samples(), 3) if index is None else (listed[index], min(index, 2))
        self.learn(pixel)
        return pixel, outcome

    def offer(self, index, ends_run):
        colour, near, keys, history = self.listed[index], self.near, self.keys, self.history
        name, rank, left = digest(colour), min(index - ends_run, 3), min(len(self.listed) - 1 - index, 3)
        votes = packed(shape in self.known and self.followed[shape] == colour for shape in range(8))
        same, texture = (
            packed(pixel == colour for pixel in near[:6]),
            packed([mark & 3 for mark in self.marks], 2),
        )
        top, longest = length(votes), max(self.known, default=-1) + 1
        confidence = length(self.known[top - 1][2]) if top else 0
        off = length(difference(colour, packed(map(self.median, range(self.band.channels)), 16)))
        best, rival = self.best.opinion(colour), self.rival.opinion(colour)
        contexts = [
            votes | longest << 8,
            top | confidence << 4 | rank << 8 | ends_run << 10 | (top == longest) << 11,
            same & 3 | history << 2,
            off | self.activity << 5 | (top > 4) << 10 | (same & 3) << 11,
            best | (rival & 1) << 7 | rival >> 2 << 8,
            same & 15 | texture << 4,
            same | left << 6 | rank << 8,
            mix(name, rank | ends_run << 2),
            *(mix(keys[shape], name) for shape in (2, 4, 5, 6, 7)),
            mix(self.x, same & 3, name),
            mix(keys[0], name),
            mix(digest(colour - near[W]), digest(near[N] - near[NW]), digest(near[NE] - near[N])),
        ]
        first_set = 3 * top + (best & 1) * (1 + (self.best.match.score > 7))
        second_set = 2 * (history & 15) + (rank > 1 if rank else same & 3 > 0)
        return self.band.mixer.decide(int(index > 0), contexts, first_set, second_set)

    def learn(self, pixel):
        band = self.band
        for shape, key in enumerate(self.keys):
            position, check, confidence = band.slots[key >> 15]
            confidence *= shape in self.known
            if self.followed[shape] != pixel and confidence > 1:
                band.slots[key >> 15] = position, check, min(confidence // 2, 4)
            else:
                confidence = min(confidence + 1, 255) if self.followed[shape] == pixel else 1
                band.slots[key >> 15] = self.at, key & 0xFFFF, confidence
        right = self.best_of([one for one in self.candidates if one.colour == pixel])
        match = right.match if right.merit else Match(self.best.match.distance)
        if right.merit and pixel not in self.near[:2]:
            match = Match(match.distance, min(match.score + 1, 255))
        band.match = band.matches[self.x] = match
        if pixel != self.near[W]:
            band.left_behind = self.near[W]

    def by_samples(self):
        band, near, level = self.band, self.near, 0
        steps = [1, *((band.bound * share + 8) // 16 * 2 + 1 for share in (4, 10))]
        while band.bound and level < 2:
            first = length(difference(self.listed[0], near[W]))
            contexts = [
                self.activity,
                self.history,
                len(self.listed) | self.best.unlike << 4,
                first,
                0,
                0,
                0,
                0,
            ]
            contexts = [2 * context + level for context in contexts + self.keys]
            if steps[level + 1] != steps[level] and not band.mixer.decide(
                6, contexts, level, min(self.activity, 31)
            ):
                break
            level += 1
        middles = [(part(near[W], channel) + part(near[N], channel)) // 2 for channel in range(4)]
        taps = [0] * 3 + [part(pixel, c) - middles[c] for c in range(3) for pixel in near[:6]]
        pixel = surprise = 0
        for channel in range(band.channels):
            level *= channel < band.colours
            start = TAPS + 21 * (2 * channel + (self.activity > 5))
            linear = (int(np.dot(band.mixer.weights[start : start + 21], taps)) + 2**15 >> 16) + middles[
                channel
            ]
            prefix = mix(digest(pixel), channel) >> 18
            hints = [clamp(hint, 0, band.maximum) for hint in self.hints(channel, pixel, linear, prefix)]
            losses = band.losses[channel, min(2 * self.activity // 3, 7)]
            sample = Sample(self, channel, pixel, level, hints, losses.index(min(losses)), surprise)
            value = sample.value(steps[level], min(losses) < 6400 or band.maximum > 255)
            for index, hint in enumerate(hints):
                losses[index] += 4096 * (length(value - hint) + (value != hint)) - losses[index] >> 5
            gain = (value - hints[LINEAR] << 27) // (64 + int(np.dot(taps, taps)))
            for index, tap in enumerate(taps):
                band.mixer.add(start + index, gain * tap + 2**15 >> 16)
            band.recalled[prefix] = value
            if channel < 3:
                taps[channel] = value - middles[channel]
            surprise, pixel = value - sample.guess, pixel | value << 16 * channel
        band.novel = pixel
        return pixel

    def copied(self, channel):
        west, north = (part(pixel, channel) for pixel in self.near[:2])
        if not self.best.merit:
            return west
        copy = self.at - self.best.match.distance
        own, left, above = (part(self.band.pixels[copy - back], channel) for back in (0, 1, self.band.stride))
        return own + (west - left + north - above >> 1)

    def hints(self, channel, so_far, linear, prefix):
        near = [part(pixel, channel) for pixel in self.near]
        median, copied, sloped = self.median(channel), self.copied(channel), near[W] + near[N] - near[NW]
        if channel == 0:
            return median, linear, copied, near[N] + near[NE] - near[NNE], 2 * near[N] - near[NN], sloped
        if channel < self.band.colours:
            median += part(so_far, channel - 1) - self.median(channel - 1)
            copied += part(so_far, channel - 1) - self.copied(channel - 1)
        first, others = part(so_far, 0), [*self.near[:6], self.band.novel]
        nearest = min(others, key=lambda pixel: abs(part(pixel, 0) - first))
        farthest = max(others, key=lambda pixel: abs(part(pixel, 0) - part(nearest, 0)))
        span, rise = (part(farthest, c) - part(nearest, c) for c in (0, channel))
        gone = first - part(nearest, 0)
        if 2 * abs(span) > abs(gone):
            gone = (2 * gone * (rise if span > 0 else -rise) + abs(span)) // (2 * abs(span))
        return median, linear, copied, part(nearest, channel) + gone, self.band.recalled[prefix], sloped


class Sample:
    def __init__(self, site, channel, so_far, level, hints, best, surprise):
        self.site, self.channel, self.level, self.hints, self.best = site, channel, level, hints, best
        self.guess, self.surprise, near = hints[best], surprise, site.near
        west, north, corner, east = (part(pixel, channel) for pixel in near[:4])
        prefix = mix(digest(so_far), channel + 4 * level)
        before = part(so_far, channel - 1) if channel else part(near[W], site.band.colours - 1)
        self.keys = [prefix, *(mix(prefix, key) for key in (site.keys[0], digest(near[N]), site.keys[2]))]
        self.keys.append(mix(before, channel, part(near[W], 2) if channel == 1 else north >> 4))
        self.keys.append(mix(prefix, west >> 5 | north >> 5 << 11, corner >> 6 | east >> 6 << 11))
        self.slopes = packed(map(signed, (west - corner, north - corner, east - north)), 6)
        self.refused = [
            part(pixel, channel) for pixel in site.listed if pixel % 2 ** (16 * channel) == so_far
        ]

    def value(self, step, is_quiet):
        maximum, half = self.site.band.maximum, step // 2
        if self.ask(True, 0, self.guess, maximum, False):
            return self.guess
        origin = self.guess * is_quiet
        low, high = (half - origin) // step, (maximum - origin + half) // step
        if is_quiet:
            low, high = low or 1, high or -1
        while low < high:
            cut = low + high + 1 >> 1
            if is_quiet and low < 0 < high:
                cut = 1
            elif is_quiet and 0 < 2 * low <= high:
                cut = 2 * low
            elif is_quiet and low <= 2 * high < 0:
                cut = 2 * high + 1
            least, middle, past = (origin - half + rung * step for rung in (low, cut, high + 1))
            if self.ask(False, max(least, 0), middle, min(past - 1, maximum), is_quiet):
                low = cut
            else:
                high = cut - 1 - (is_quiet and cut == 1)
        return clamp(origin + low * step, 0, maximum)

    def ask(self, is_guess, low, cut, high, is_outward):
        def side(value):
            return 1 + (value >= cut) if low <= value <= high else 0

        def vote(value):
            return value == cut if is_guess else side(value)

        site, channel, hints, surprise = self.site, self.channel, self.hints, length(self.surprise)
        size = 0 if is_guess else length(high - low)
        scale, place = (
            size | is_outward << 5 | (self.level > 0) << 6,
            mix(cut, 0 if is_guess else low + (high << 16)),
        )
        sides = [
            scale | signed(h - cut + (h >= cut and not is_guess)) << 7 | (not side(h)) << 13 for h in hints
        ]
        votes = sum(vote(hint) * 3 ** (5 - index) for index, hint in enumerate(hints))
        barred, doubt = sum(set(map(vote, self.refused))), surprise if channel else site.activity
        spread = length(abs(hints[MEDIAN] - hints[LINEAR]) + abs(hints[BLENDED] - hints[LINEAR]))
        contexts = [
            sides[LINEAR] | spread // 2 << 14,
            sides[MEDIAN] | doubt // 2 << 14,
            sides[BLENDED] | (self.best == BLENDED) << 14,
            sides[COPIED] | site.best.unlike // 3 << 14,
            sides[RECALLED] | (self.best == RECALLED) << 14,
            votes | min(size, 3) << 10,
            scale | barred << 7 | side(self.guess) << 9 | channel << 11 | min(len(self.refused), 2) << 13,
            *(mix(key, place) for key in self.keys),
            mix(self.slopes, signed(self.surprise) | channel << 6, sides[SLOPED]),
            mix(cut - hints[LINEAR], scale, site.activity | surprise << 5 | channel << 10),
            mix(cut - self.guess, scale, 4 * self.surprise + channel),
        ]
        first_set = 3 * min(size, 9) + (2 if is_outward else side(self.guess) > 0)
        second_set = 3 * min(doubt, 9) + (2 if barred else site.history & 15 == 15)
        kind = (2 if is_guess else 4) + (channel > 0)
        return site.band.mixer.decide(
            kind, contexts, 4 * self.best + channel if is_guess else first_set, second_set
        )


def decode(data, shape, maximum, bound):
    height, width, channels = shape
    count, data, bands = max(height * width + 2**20 >> 21, 1), iter(data), []
    for top, bottom in itertools.pairwise(height * index // count for index in range(count + 1)):
        shape, kind = (bottom - top, width, channels), np.dtype(">u2" if maximum > 255 else "u1")
        if size := take_varint(data):
            bands.append(Band(bytes(itertools.islice(data, size - 1)), shape, maximum, bound).decode())
        else:
            stored = bytes(itertools.islice(data, int(np.prod(shape)) * kind.itemsize))
            bands.append(np.frombuffer(stored, kind).reshape(shape))
    return np.concatenate(bands)
