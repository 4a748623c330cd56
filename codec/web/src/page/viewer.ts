// Shows .isth files in one <img>. The page sees a single `load` or `error`, whatever stood in meanwhile.
import { IsthmusError } from "../errors.js";
import { type Candidate, choose, isReplaced, replace, sourcesOf } from "./markup.js";
import { type Frame, Picture } from "./pictures.js";
import { prepareToPrint } from "./printing.js";
import type { StageOptions } from "./stages.js";
import { blank } from "./stand-ins.js";

/** What img.js and <isthmus-img> do differently. */
export interface Owner {
  /** How to fetch and decode a URL; or nothing, if that one is the browser's to show. */
  optionsFor(url: string): StageOptions | undefined;
  onFrame?(frame: Frame): void;
  onFailure(url: string, error: unknown): void;
}

/** A candidate to load, with whatever must be kept for its URL to work. */
type StandIn = Candidate & { keeper?: object };

/** A window that is being dragged is left to come to rest for this long. */
const RESIZE_MILLISECONDS = 100;

/** Taken before img.js wraps it. */
const ownComplete = globalThis.HTMLImageElement
  ? Object.getOwnPropertyDescriptor(HTMLImageElement.prototype, "complete")?.get
  : undefined;

/** Whether the browser has finished with what it was last given, be that only a stand-in. */
export function isLoaded(image: HTMLImageElement): boolean {
  return ownComplete?.call(image);
}

const viewers = new Set<WeakRef<Viewer>>();
const forgetter = new FinalizationRegistry<WeakRef<Viewer>>((viewer) => viewers.delete(viewer));
const mediaQueries = new Map<string, MediaQueryList>();
let reconsidering: ReturnType<typeof setTimeout> | undefined;

function allViewers(): Viewer[] {
  return [...viewers].flatMap((viewer) => viewer.deref() ?? []);
}

function reconsiderAll(): void {
  clearTimeout(reconsidering);
  reconsidering = setTimeout(() => {
    for (const viewer of allViewers()) viewer.reconsider();
  }, RESIZE_MILLISECONDS);
}

/** WebKit gives a broken image with an empty `alt` no room, and does not lay it out again when it is mended. */
function uncollapse(image: HTMLImageElement): void {
  if (!image.alt && !image.clientWidth) image.animate({ minWidth: ["1px", "1px"] }, 100);
}

function waitingImages(): HTMLImageElement[] {
  return allViewers().flatMap(({ image, arrival }) => (arrival && image.isConnected ? image : []));
}

export function watchPrinting(): void {
  addEventListener("beforeprint", () => prepareToPrint(waitingImages));
}

/** The browser sees only our one candidate, so it cannot tell when another would suit better. */
function watchEnvironment(image: HTMLImageElement): void {
  addEventListener("resize", reconsiderAll);
  for (const { media } of sourcesOf(image).filter(({ media }) => !mediaQueries.has(media))) {
    const query = matchMedia(media);
    query.addEventListener("change", reconsiderAll);
    mediaQueries.set(media, query);
  }
}

export class Viewer {
  readonly image: HTMLImageElement;
  readonly #owner: Owner;
  /** Counts the updates, so that one which has been overtaken can tell. */
  #turn = 0;
  #candidate?: Candidate;
  #picture?: Picture;
  /** The whole picture that is on show. It stays until the next is ready, as in any <img>. */
  #shown?: StandIn;
  /** What the browser was last given. */
  #loading?: { standIn: StandIn; isFinal: boolean; resolve(): void; reject(error: unknown): void };
  #waiting?: { promise: Promise<void>; resolve(): void };

  constructor(image: HTMLImageElement, owner: Owner) {
    this.image = image;
    this.#owner = owner;
    for (const type of ["load", "error"])
      image.addEventListener(type, (event) => this.intercept(event), true);
    const reference = new WeakRef(this);
    viewers.add(reference);
    forgetter.register(this, reference);
  }

  /** Undefined unless a picture is on its way. */
  get arrival(): Promise<void> | undefined {
    return this.#waiting?.promise;
  }

  /** Starts on what the markup now asks for. */
  async update(): Promise<void> {
    const turn = ++this.#turn;
    this.#wait();
    try {
      const loaded = this.#hold();
      // With loading="lazy", the browser puts off a blank just as it would the picture.
      await (this.#shown ? undefined : loaded);
      const candidate = await choose(this.image);
      if (turn === this.#turn) await this.#show(candidate, turn);
    } catch (error) {
      if (turn !== this.#turn) return;
      const url = this.#candidate?.url ?? this.image.src;
      this.stop();
      this.#owner.onFailure(url, error);
    }
  }

  async reconsider(): Promise<void> {
    const turn = this.#turn;
    if (!this.#candidate) return;
    const { url, descriptor } = await choose(this.image);
    if (turn !== this.#turn) return;
    if (url !== this.#candidate.url || descriptor !== this.#candidate.descriptor) await this.update();
  }

  /** Drops its work and its picture, and leaves the markup as it is. */
  stop(): void {
    this.#turn++;
    this.#picture?.leave(this.image);
    this.#picture = this.#candidate = this.#shown = this.#loading = undefined;
    this.#settle();
  }

  /** Takes the image's `load` and `error` events, and hides those that are not the picture's own. */
  intercept(event: Event): void {
    if (!this.#waiting) return;
    // An event that finds the image incomplete is left over from what it was loading before.
    const loading = isLoaded(this.image) ? this.#loading : undefined;
    if (loading?.isFinal && event.type === "load") {
      this.#shown = loading.standIn;
      this.#settle();
    } else {
      event.stopImmediatePropagation();
    }
    if (event.type === "load") loading?.resolve();
    else loading?.reject(new IsthmusError("unsupported", "the browser refused it: img-src must allow blob:"));
  }

  #wait(): void {
    if (this.#waiting) return;
    let resolve = () => {};
    const promise = new Promise<void>((given) => {
      resolve = given;
    });
    this.#waiting = { promise, resolve };
  }

  #settle(): void {
    this.#waiting?.resolve();
    this.#waiting = undefined;
  }

  #declaredSize(): [number, number] {
    const side = (name: string) => Number(this.image.getAttribute(name)) || 0;
    return [side("width"), side("height")];
  }

  /** Keeps the browser from fetching what the markup names. */
  async #hold(): Promise<void> {
    const { naturalWidth, currentSrc } = this.image;
    if (naturalWidth && currentSrc && !isReplaced(this.image))
      this.#shown ??= { url: currentSrc, descriptor: "" };
    if (this.#shown) return this.#load(this.#shown, false).catch(() => {});
    const [width, height] = this.#declaredSize();
    const keeper = blank(width || 1, height || 1);
    await this.#load({ url: keeper.href, descriptor: "", keeper }, false);
    uncollapse(this.image);
  }

  async #show(candidate: Candidate, turn: number): Promise<void> {
    const options = this.#owner.optionsFor(candidate.url);
    const picture = options && Picture.for(this.image, candidate.url, options);
    if (picture !== this.#picture) this.#picture?.leave(this.image);
    this.#picture = picture;
    this.#candidate = candidate;
    watchEnvironment(this.image);
    if (!picture) return this.#load(candidate, true);
    for (let frame: Frame | undefined; frame?.kind !== "final"; ) {
      frame = await picture.after(frame);
      if (turn !== this.#turn) return;
      const isFinal = frame.kind === "final";
      if (this.#shown && !isFinal) continue;
      if (frame.kind !== "blank" || !this.#declaredSize().every(Boolean))
        await this.#load({ url: frame.url.href, descriptor: candidate.descriptor, keeper: frame }, isFinal);
      this.#owner.onFrame?.(frame);
    }
  }

  /** Never settles if another load takes its place. */
  #load(standIn: StandIn, isFinal: boolean): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#loading = { standIn, isFinal, resolve, reject };
      replace(this.image, standIn);
    });
  }
}
