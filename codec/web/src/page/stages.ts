// From a URL to ever finer pictures.
import { loadModule, request, unavailable } from "../assets.js";
import { info, toBlob } from "../index.js";
import { type DecodeOptions, SCALES, type Scale } from "../types.js";

export interface StageOptions extends DecodeOptions {
  model?: string;
  request?: RequestInit;
}

/** The first has no picture. The last is at the scale that was asked for, and gives them all its size. */
export interface Stage {
  width: number;
  height: number;
  scale: number;
  picture?: Blob;
  isFinal: boolean;
}

const HEADER_BYTES = 256;
/** A photograph of more pixels than this takes long enough to decode that a preview is worth showing. */
const SLOW_PIXELS = 1 << 20;
const QUICK_SCALE = 8;

/** A reply that is read as fast as it comes, whatever is being decoded meanwhile. */
class Download {
  size = 0;
  /** Reading stops at this many bytes. */
  limit = Number.POSITIVE_INFINITY;
  isOver = false;
  readonly #chunks: Uint8Array<ArrayBuffer>[] = [];
  #failure: unknown;
  #wake = () => {};

  constructor(url: string, options: RequestInit) {
    this.#read(url, options)
      .catch((error) => {
        this.#failure = unavailable(url, error);
      })
      .finally(() => {
        this.isOver = true;
        this.#wake();
      });
  }

  async #read(url: string, options: RequestInit): Promise<void> {
    const { body } = await request(url, options);
    const reader = body?.getReader();
    while (reader && this.size < this.limit) {
      const { value } = await reader.read();
      if (!value) return;
      this.#chunks.push(value);
      this.size += value.length;
      this.#wake();
    }
    await reader?.cancel();
  }

  /** What has arrived, once that is `size` bytes or all that there will be. */
  async reach(size: number): Promise<Blob> {
    while (this.size < size && !this.isOver)
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    if (this.#failure && this.size < size) throw this.#failure;
    return new Blob(this.#chunks);
  }
}

/** Levels that the download has overtaken are skipped. Abort the signal afterwards, to end the download. */
export async function* stagesOf(url: string, options: StageOptions): AsyncGenerator<Stage> {
  const { scale: target = 1, signal } = options;
  const priority = options.distance?.() ? "low" : "auto";
  const download = new Download(url, { priority, ...options.request, signal });
  loadModule("decoding"); // beside the picture, and not after it
  const header = await info(await download.reach(HEADER_BYTES), { ...options, partial: true });
  const sizes = header.prefixSizes;
  const isPrefix = target > 1 && sizes[target as Scale] < header.size;
  // One byte more shows up a file that is too long.
  download.limit = isPrefix ? sizes[target as Scale] : header.size + 1;
  const reduced = (side: number) => Math.ceil(side / (header.coding === "jpeg" ? 1 : target));
  const size = { width: reduced(header.width), height: reduced(header.height) };
  yield { ...size, scale: target, isFinal: false };

  const isSlow = (scale: number) => (header.width * header.height) / scale ** 2 > SLOW_PIXELS;
  let levels = SCALES.filter(
    (scale) => scale > target && sizes[scale] < sizes[target as Scale] && !isSlow(scale),
  );
  for (let isFirst = true; levels.length; isFirst = false) {
    const bytes = await download.reach(sizes[levels[levels.length - 1]]);
    const isAllHere = download.isOver || bytes.size >= sizes[target as Scale];
    const scale = levels.find((level) => sizes[level] <= bytes.size && (!isAllHere || level >= QUICK_SCALE));
    if (!scale || (isAllHere && !(isFirst && isSlow(target)))) break;
    const picture = await toBlob(bytes, { ...options, scale, partial: true });
    yield { ...size, scale, picture, isFinal: false };
    levels = levels.filter((level) => level < scale);
  }

  const bytes = await download.reach(download.limit);
  const partial = isPrefix && bytes.size >= download.limit;
  yield { ...size, scale: target, picture: await toBlob(bytes, { ...options, partial }), isFinal: true };
}
