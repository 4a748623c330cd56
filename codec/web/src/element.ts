// <isthmus-img>. The picture is shown by a real <img>, which manages its colour and speaks its `alt`.
import { loadModule } from "./assets.js";
import { IsthmusError, messageOf } from "./errors.js";
import { stagesOf } from "./stages.js";

interface Size {
  width: number;
  height: number;
}

const STYLE = `
  :host { display: inline-block; }
  :host([hidden]) { display: none; }
  img { display: block; width: 100%; height: 100%; max-height: inherit; }
  img { object-fit: inherit; object-position: inherit; border-radius: inherit; }
  img:not([src], .failed) { opacity: 0; }
  img:not(.failed) { contain: size; }`;

/** How far outside the window a picture starts to load. */
const LAZY_MARGIN = "100%";

// On a server there is no HTMLElement, and importing this does nothing.
const Base = globalThis.HTMLElement ?? (Object as unknown as typeof HTMLElement);

/**
 * Fires `preview` for each coarse level that it shows, with the scale as its `detail`; and then `load`, or an
 * `error` with a `message`.
 */
export class IsthmusImage extends Base {
  static readonly observedAttributes = ["src", "alt", "width", "height", "loading", "scale", "model"];

  /** Each of these reflects its attribute. */
  declare src: string;
  declare alt: string;
  declare width: string | number;
  declare height: string | number;
  declare loading: string;
  declare scale: string | number;
  declare model: string;

  readonly #image = document.createElement("img");
  readonly #sheet = new CSSStyleSheet();
  #size?: Size;
  #isComplete = false;
  /** Of the load that is waiting or running. */
  #controller?: AbortController;

  static {
    for (const name of IsthmusImage.observedAttributes)
      Object.defineProperty(IsthmusImage.prototype, name, {
        configurable: true,
        get(this: HTMLElement) {
          return this.getAttribute(name) ?? "";
        },
        set(this: HTMLElement, value: unknown) {
          if (value === null || value === undefined) this.removeAttribute(name);
          else this.setAttribute(name, `${value}`);
        },
      });
  }

  constructor() {
    super();
    const root = this.attachShadow({ mode: "open" });
    root.adoptedStyleSheets = [this.#sheet];
    root.append(this.#image);
    this.#image.part.add("image");
    this.#layOut();
  }

  /** Whether it has loaded or failed, or has nothing to load. */
  get complete(): boolean {
    return this.#isComplete || !this.src;
  }

  /** 0 until the file's header has arrived. */
  get naturalWidth(): number {
    return this.#size?.width ?? 0;
  }

  get naturalHeight(): number {
    return this.#size?.height ?? 0;
  }

  connectedCallback(): void {
    // A property that was set before the element was defined hides the class's own.
    for (const name of IsthmusImage.observedAttributes.filter((name) => Object.hasOwn(this, name))) {
      const value = Reflect.get(this, name);
      Reflect.deleteProperty(this, name);
      Reflect.set(this, name, value);
    }
    this.#start();
  }

  disconnectedCallback(): void {
    // A framework that reorders its children puts this one straight back.
    queueMicrotask(() => this.isConnected || this.#stop());
  }

  attributeChangedCallback(name: string, before: string | null, value: string | null): void {
    if (value === before) return;
    if (name === "alt") {
      if (value === null) this.#image.removeAttribute("alt");
      else this.#image.alt = value;
    } else if (name === "width" || name === "height") {
      this.#layOut();
    } else {
      if (name !== "loading") this.#isComplete = false;
      this.#stop();
      if (!this.src) this.#clear(false);
      this.#start();
    }
  }

  #stop(): void {
    this.#controller?.abort();
    this.#controller = undefined;
  }

  async #start(): Promise<void> {
    if (this.#controller || this.complete || !this.isConnected) return;
    this.#controller = new AbortController();
    const { signal } = this.#controller;
    // Even an eager one waits for the other attributes that are being set with this.
    await (this.loading.toLowerCase() === "eager" ? undefined : this.#comesNear(signal));
    if (signal.aborted) return;
    const event = await this.#load(signal).then(
      () => new Event("load"),
      (error) => new ErrorEvent("error", { error, message: messageOf(error), cancelable: true }),
    );
    if (signal.aborted) return;
    this.#stop();
    this.#isComplete = true;
    if (event instanceof ErrorEvent) this.#clear(true);
    if (this.dispatchEvent(event) && event instanceof ErrorEvent)
      console.error(`<isthmus-img> cannot show ${this.src}: ${event.message}`);
  }

  #comesNear(signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const end = () => resolve(observer.disconnect());
      const margins = { rootMargin: LAZY_MARGIN, scrollMargin: LAZY_MARGIN };
      const observer = new IntersectionObserver(
        (seen) => seen.some((one) => one.isIntersecting) && end(),
        margins,
      );
      observer.observe(this);
      signal.addEventListener("abort", end);
    });
  }

  async #load(signal: AbortSignal): Promise<void> {
    loadModule(); // beside the picture, and not after it
    const options = { scale: Number(this.scale || 1), model: this.model || undefined, signal };
    for await (const { header, scale, picture } of stagesOf(this.src, options)) {
      signal.throwIfAborted();
      const reduced = (side: number) => Math.ceil(side / (header.coding === "jpeg" ? 1 : options.scale));
      if (!picture) {
        this.#image.removeAttribute("src");
        this.#image.classList.remove("failed");
        this.#resize({ width: reduced(header.width), height: reduced(header.height) });
        continue;
      }
      await this.#show(picture);
      signal.throwIfAborted();
      if (scale !== options.scale) this.dispatchEvent(new CustomEvent("preview", { detail: scale }));
      // The browser turns a JPEG as its EXIF says.
      else this.#resize({ width: this.#image.naturalWidth, height: this.#image.naturalHeight });
    }
  }

  async #show(picture: Blob): Promise<void> {
    const url = URL.createObjectURL(picture);
    this.#image.src = url;
    try {
      await new Promise((resolve, reject) => {
        this.#image.onload = resolve;
        this.#image.onerror = () => reject(new IsthmusError("unsupported", "this browser cannot show it"));
      });
    } finally {
      URL.revokeObjectURL(url);
    }
  }

  #clear(hasFailed: boolean): void {
    this.#image.removeAttribute("src");
    this.#image.classList.toggle("failed", hasFailed);
    this.#resize(undefined);
  }

  #resize(size: Size | undefined): void {
    this.#size = size;
    this.#layOut();
  }

  /** The box follows the attributes and the header, and never a preview, so the page does not shift. */
  #layOut(): void {
    const [width, height] = [this.width, this.height].map((side) => Number.parseFloat(`${side}`));
    const length = (side: string | number, number: number) => number + (`${side}`.endsWith("%") ? "%" : "px");
    const size = this.#size ?? { width, height };
    const rules = [
      STYLE,
      width >= 0 && `:host { width: ${length(this.width, width)}; }`,
      height >= 0 && `:host { height: ${length(this.height, height)}; }`,
      size.width > 0 &&
        size.height > 0 &&
        `img { aspect-ratio: ${size.width} / ${size.height}; contain-intrinsic-size: ${size.width}px ${size.height}px; }`,
    ];
    this.#sheet.replaceSync(rules.filter(Boolean).join("\n"));
  }
}

declare global {
  interface HTMLElementTagNameMap {
    "isthmus-img": IsthmusImage;
  }
}

if (globalThis.customElements && !customElements.get("isthmus-img"))
  customElements.define("isthmus-img", IsthmusImage);
