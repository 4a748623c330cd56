// <isthmus-img>: a real <img> in a shadow root, shown by the same Viewer as img.js uses.
import { messageOf } from "./errors.js";
import { MEDIA_TYPE, putBack, replace } from "./page/markup.js";
import type { Frame } from "./page/pictures.js";
import { ObjectUrl } from "./page/stand-ins.js";
import { Viewer, watchPrinting } from "./page/viewer.js";

const STYLE = `
  :host { display: inline-block; min-width: 0; min-height: 0; }
  :host([hidden]) { display: none; }
  img { display: block; width: 100%; height: 100%; max-height: inherit; }
  img { object-fit: inherit; object-position: inherit; border-radius: inherit; }`;

// On a server there is no HTMLElement, and importing this does nothing.
const Base = globalThis.HTMLElement ?? (Object as unknown as typeof HTMLElement);

function copyAttribute(from: Element, to: Element, name: string): void {
  const value = from.getAttribute(name);
  if (value === null) to.removeAttribute(name);
  else to.setAttribute(name, value);
}

/**
 * Fires `preview` for each coarse level that it shows, with the scale as its `detail`; and then `load`, or an
 * `error` with a `message`.
 */
export class IsthmusImage extends Base {
  static readonly observedAttributes = [
    "src",
    "srcset",
    "sizes",
    "alt",
    "width",
    "height",
    "loading",
    "scale",
    "model",
    "texture",
  ];

  /** Each of these reflects its attribute. */
  declare src: string;
  declare srcset: string;
  declare sizes: string;
  declare alt: string;
  declare width: string | number;
  declare height: string | number;
  declare loading: string;
  declare scale: string | number;
  declare model: string;
  declare texture: string | boolean;

  readonly #image = document.createElement("img");
  readonly #sheet = new CSSStyleSheet();
  readonly #viewer = new Viewer(this.#image, {
    optionsFor: () => ({
      scale: Number(this.scale || 1),
      model: this.model || undefined,
      texture: this.texture !== "false",
      request: { headers: { Accept: MEDIA_TYPE } },
    }),
    onFrame: (frame) => this.#onFrame(frame),
    onFailure: (url, error) => this.#onFailure(url, error),
  });
  #size?: { width: number; height: number };
  #isComplete = false;
  /** No picture at all, which makes the browser show the alt text. */
  #broken?: ObjectUrl;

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
    this.#image.loading = "lazy";
    this.#layOut();
  }

  /** Whether it has loaded or failed, or has nothing to load. */
  get complete(): boolean {
    return this.#isComplete || !(this.src || this.srcset);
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
    if (!this.complete && !this.#viewer.arrival) this.#start();
  }

  disconnectedCallback(): void {
    // A framework that reorders its children puts this one straight back.
    queueMicrotask(() => {
      if (!this.isConnected && !this.complete) this.#viewer.stop();
    });
  }

  attributeChangedCallback(name: string, before: string | null, value: string | null): void {
    if (value === before) return;
    if (name === "loading") {
      this.#image.loading = value?.toLowerCase() === "eager" ? "eager" : "lazy";
    } else if (name === "alt" || name === "width" || name === "height") {
      copyAttribute(this, this.#image, name);
      this.#layOut();
    } else {
      this.#isComplete = false;
      if (this.complete) this.#clear();
      else if (this.isConnected) this.#start();
      else this.#viewer.stop();
    }
  }

  #start(): void {
    copyAttribute(this, this.#image, "srcset");
    this.#viewer.update(); // before `src` is copied, or the browser might fetch that itself
    for (const name of ["src", "sizes"]) copyAttribute(this, this.#image, name);
  }

  #onFrame({ kind, scale, width, height }: Frame): void {
    const { naturalWidth, naturalHeight } = this.#image;
    this.#resize(kind === "blank" ? { width, height } : { width: naturalWidth, height: naturalHeight });
    this.#isComplete = kind === "final";
    if (kind === "preview") this.dispatchEvent(new CustomEvent("preview", { detail: scale }));
    if (kind === "final") this.dispatchEvent(new Event("load"));
  }

  #onFailure(url: string, error: unknown): void {
    this.#broken ??= new ObjectUrl(new Blob());
    replace(this.#image, { url: this.#broken.href, descriptor: "" });
    this.#resize(undefined);
    this.#isComplete = true;
    const event = new ErrorEvent("error", { error, message: messageOf(error), cancelable: true });
    if (this.dispatchEvent(event)) console.error(`<isthmus-img> cannot show ${url}: ${event.message}`);
  }

  #clear(): void {
    this.#viewer.stop();
    this.#image.removeAttribute("src");
    putBack(this.#image);
    this.#image.removeAttribute("srcset");
    this.#resize(undefined);
  }

  #resize(size: { width: number; height: number } | undefined): void {
    this.#size = size;
    this.#layOut();
  }

  /** The attributes and the picture's shape size the element, as they would an <img>. */
  #layOut(): void {
    const [width, height] = [this.width, this.height].map((side) => Number.parseFloat(`${side}`));
    const length = (side: string | number, number: number) => number + (`${side}`.endsWith("%") ? "%" : "px");
    const size = this.#size ?? { width, height };
    const rules = [
      STYLE,
      width >= 0 && `:host { width: ${length(this.width, width)}; }`,
      height >= 0 && `:host { height: ${length(this.height, height)}; }`,
      size.width > 0 && size.height > 0 && `:host { aspect-ratio: ${size.width} / ${size.height}; }`,
    ];
    this.#sheet.replaceSync(rules.filter(Boolean).join("\n"));
  }
}

declare global {
  interface HTMLElementTagNameMap {
    "isthmus-img": IsthmusImage;
  }
}

if (globalThis.customElements && !customElements.get("isthmus-img")) {
  watchPrinting();
  customElements.define("isthmus-img", IsthmusImage);
}
