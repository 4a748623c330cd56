// A browser manages colour only for the formats that it knows, so a picture reaches it as a tagged PNG.
import CRC32 from "crc-32";
import { deflate } from "pako";
import type { Colour } from "./types.js";

export interface Samples {
  width: number;
  height: number;
  channels: number;
  /** The samples have 8 bits if this is 255, and otherwise 16. */
  maximum: number;
  samples: ArrayBuffer;
}

/** Gamma and chromaticity are whole multiples of its inverse. */
export const PNG_UNIT = 100_000;

const SIGNATURE = Uint8Array.of(0x89, 0x50, 0x4e, 0x47, 0x0d, 0x0a, 0x1a, 0x0a);
const COLOUR_TYPES = [0, 4, 2, 6];
/** The file is only handed over, so compressing it would be wasted time. */
const STORED = { level: 0, chunkSize: 1 << 20 };

type Part = Uint8Array<ArrayBuffer>;

function words(...values: number[]): Part {
  const view = new DataView(new ArrayBuffer(4 * values.length));
  for (const [index, value] of values.entries()) view.setUint32(4 * index, value);
  return new Uint8Array(view.buffer);
}

function ascii(text: string): Part {
  return new TextEncoder().encode(text);
}

function chunk(name: string, ...body: Part[]): Part[] {
  const checked = [ascii(name), ...body];
  const size = body.reduce((sum, part) => sum + part.length, 0);
  return [words(size), ...checked, words(checked.reduce((crc, part) => CRC32.buf(part, crc), 0))];
}

function* colourChunks({ cicp, iccProfile, gamma, chromaticity }: Colour): Generator<Part> {
  const inUnits = (value: number) => Math.round(value * PNG_UNIT);
  if (cicp) yield* chunk("cICP", Uint8Array.from(cicp));
  if (iccProfile) yield* chunk("iCCP", ascii("ICC profile\0\0"), deflate(iccProfile, STORED));
  if (gamma) yield* chunk("gAMA", words(inUnits(gamma)));
  if (chromaticity) yield* chunk("cHRM", words(...chromaticity.map(inUnits)));
}

/** Deep samples get white at 65,535, and their high bytes first. */
function bytesOf({ samples, maximum }: Samples): Part {
  if (maximum === 255) return new Uint8Array(samples);
  const view = new DataView(samples);
  for (let at = 0; at < view.byteLength; at += 2)
    view.setUint16(at, Math.round((view.getUint16(at, true) * 65535) / maximum));
  return new Uint8Array(samples);
}

/** It uses up the samples. */
export function toPng(picture: Samples, colour: Colour): Blob {
  const { width, height, channels, maximum } = picture;
  const bytes = bytesOf(picture);
  const stride = bytes.length / height;
  const rows = new Uint8Array(bytes.length + height); // each after a 0, for no filter
  for (let y = 0; y < height; y++) rows.set(bytes.subarray(y * stride, (y + 1) * stride), y * stride + y + 1);
  const form = Uint8Array.of(maximum === 255 ? 8 : 16, COLOUR_TYPES[channels - 1], 0, 0, 0);
  const parts = [
    SIGNATURE,
    ...chunk("IHDR", words(width, height), form),
    ...colourChunks(colour),
    ...chunk("IDAT", deflate(rows, STORED)),
    ...chunk("IEND"),
  ];
  return new Blob(parts, { type: "image/png" });
}
