// From a URL to ever finer pictures.
import { request, unavailable } from "./assets.js";
import { type DecodeOptions, type Info, info, toBlob } from "./index.js";
import { SCALES, type Scale } from "./types.js";

/** The first has no picture. The last is at the scale that was asked for. */
export interface Stage {
  header: Info;
  scale: number;
  picture?: Blob;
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

  constructor(url: string, signal?: AbortSignal) {
    this.#read(url, signal)
      .catch((error) => {
        this.#failure = unavailable(url, error);
      })
      .finally(() => {
        this.isOver = true;
        this.#wake();
      });
  }

  async #read(url: string, signal?: AbortSignal): Promise<void> {
    const { body } = await request(url, { headers: { Accept: "image/x-isthmus" }, signal });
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
export async function* stagesOf(url: string, options: DecodeOptions): AsyncGenerator<Stage> {
  const { scale: target = 1, signal } = options;
  const download = new Download(url, signal);
  // The decoder is fetched meanwhile.
  const header = await info(await download.reach(HEADER_BYTES), { ...options, partial: true });
  const sizes = header.prefixSizes;
  const isPrefix = target > 1 && sizes[target as Scale] < header.size;
  // One byte more shows up a file that is too long.
  download.limit = isPrefix ? sizes[target as Scale] : header.size + 1;
  yield { header, scale: target };

  const isSlow = (header.width * header.height) / target ** 2 > SLOW_PIXELS;
  let levels =
    header.coding === "photo" && header.maxError === null ? SCALES.filter((scale) => scale > target) : [];
  for (let isFirst = true; levels.length; isFirst = false) {
    const bytes = await download.reach(sizes[levels[levels.length - 1]]);
    const isAllHere = download.isOver || bytes.size >= sizes[target as Scale];
    const scale = levels.find((level) => sizes[level] <= bytes.size && (!isAllHere || level >= QUICK_SCALE));
    if (!scale || (isAllHere && !(isFirst && isSlow))) break;
    yield { header, scale, picture: await toBlob(bytes, { ...options, scale, partial: true }) };
    levels = levels.filter((level) => level < scale);
  }

  const bytes = await download.reach(download.limit);
  const partial = isPrefix && bytes.size >= download.limit;
  yield { header, scale: target, picture: await toBlob(bytes, { ...options, partial }) };
}
