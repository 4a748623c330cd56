// Each file is fetched and decoded once, however many <img> elements show it.
import { type StageOptions, stagesOf } from "./stages.js";
import { blank, enlarged, ObjectUrl } from "./stand-ins.js";

/** A blank, then perhaps some previews, then the picture itself: all of one size. */
export interface Frame {
  kind: "blank" | "preview" | "final";
  url: ObjectUrl;
  width: number;
  height: number;
  scale: number;
}

/** The latest pictures are kept, up to this size, even if nothing shows them. A carousel returns to them. */
const KEPT_BYTES = 64 << 20;

/** Any other picture lasts only while an <img> holds it. */
const pictures = new Map<string, WeakRef<Picture>>();
const forgetter = new FinalizationRegistry<string>((key) => {
  if (!pictures.get(key)?.deref()) pictures.delete(key);
});
const kept = new Map<Picture, number>();

function keep(picture: Picture, size: number): void {
  kept.set(picture, size);
  let total = [...kept.values()].reduce((sum, each) => sum + each);
  for (const [oldest, itsSize] of kept) {
    if (total <= KEPT_BYTES) break;
    kept.delete(oldest);
    total -= itsSize;
  }
}

/** In pixels; 0 if some of it is in the window. */
function distanceFromWindow(image: HTMLImageElement): number {
  const [box] = image.getClientRects();
  if (!box) return Number.MAX_SAFE_INTEGER;
  return Math.max(0, box.top - innerHeight, box.left - innerWidth, -box.bottom, -box.right);
}

export class Picture {
  readonly #controller = new AbortController();
  readonly #waiting = new Set<HTMLImageElement>();
  #frame?: Frame;
  #failure?: unknown;
  #wakers: (() => void)[] = [];

  /** The picture at `url`, which `image` now waits for. */
  static for(image: HTMLImageElement, url: string, options: StageOptions): Picture {
    const key = JSON.stringify([url, options.scale, options.model, options.texture]);
    const known = pictures.get(key)?.deref();
    if (known && !known.#controller.signal.aborted) {
      if (known.#frame?.kind !== "final") known.#waiting.add(image);
      return known;
    }
    const picture = new Picture();
    pictures.set(key, new WeakRef(picture));
    forgetter.register(picture, key);
    picture.#waiting.add(image);
    picture.#load(url, options).catch((error) => picture.#fail(error));
    return picture;
  }

  /** The work stops if no other image waits for it. */
  leave(image: HTMLImageElement): void {
    if (this.#waiting.delete(image) && !this.#waiting.size) this.#controller.abort();
  }

  /** The latest frame, once that is not `seen`. */
  async after(seen: Frame | undefined): Promise<Frame> {
    while (!this.#failure) {
      if (this.#frame && this.#frame !== seen) return this.#frame;
      await new Promise<void>((resolve) => this.#wakers.push(resolve));
    }
    throw this.#failure;
  }

  async #load(url: string, options: StageOptions): Promise<void> {
    const distance = () => Math.min(...[...this.#waiting].map(distanceFromWindow));
    const { signal } = this.#controller;
    for await (const { picture, isFinal, ...size } of stagesOf(url, { ...options, distance, signal })) {
      const { width, height } = size;
      if (!picture) {
        this.#frame = { ...size, kind: "blank", url: blank(width, height) };
      } else if (!isFinal) {
        this.#frame = { ...size, kind: "preview", url: await enlarged(picture, width, height) };
      } else {
        this.#frame = { ...size, kind: "final", url: new ObjectUrl(picture) };
        this.#waiting.clear();
        keep(this, picture.size);
      }
      this.#wake();
    }
  }

  #fail(error: unknown): void {
    this.#failure = error;
    this.#controller.abort();
    this.#wake();
  }

  #wake(): void {
    for (const wake of this.#wakers.splice(0)) wake();
  }
}
