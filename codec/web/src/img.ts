// Makes plain <img> elements show .isth files. This part finds them, and a Viewer takes each from there.
import { messageOf } from "./errors.js";
import { holdsOurs, isIsthmusUrl, isReplaced, namesIsthmus, putBack } from "./page/markup.js";
import type { StageOptions } from "./page/stages.js";
import { isLoaded, Viewer, watchPrinting } from "./page/viewer.js";

const ATTRIBUTES = ["src", "srcset", "sizes", "media", "type", "data-isthmus-model", "data-isthmus-texture"];
/** No browser starts on a lazy image that is this many pixels below the window, on a good connection. */
const OUT_OF_REACH = 3000;

const viewers = new WeakMap<HTMLImageElement, Viewer>();
/** The images that have gone back to the browser, with what to report if it cannot show them either. */
const failures = new WeakMap<HTMLImageElement, string>();
/** What the browser last fetched for an image, and could not read. */
const tried = new WeakMap<HTMLImageElement, string>();
let observer: MutationObserver | undefined;

function optionsFor(image: HTMLImageElement, url: string): StageOptions | undefined {
  if (!isIsthmusUrl(url)) return undefined;
  const { isthmusModel, isthmusTexture } = image.dataset;
  const request: RequestInit = {
    cache: tried.get(image) === url ? "force-cache" : "default",
    credentials: image.crossOrigin === "use-credentials" ? "include" : "same-origin",
    referrerPolicy: image.referrerPolicy as ReferrerPolicy,
  };
  return { model: isthmusModel || undefined, texture: isthmusTexture !== "false", request };
}

function adopt(image: HTMLImageElement): void {
  if (image.getRootNode() !== document) listen(image); // it may be under no root that we watch
  const viewer =
    viewers.get(image) ??
    new Viewer(image, {
      optionsFor: (url) => optionsFor(image, url),
      onFailure(url, error) {
        failures.set(image, `isthmus cannot show ${url}: ${messageOf(error)}`);
        giveBack(image);
      },
    });
  viewers.set(image, viewer);
  failures.delete(image);
  viewer.update();
}

function giveBack(image: HTMLImageElement): void {
  viewers.get(image)?.stop();
  putBack(image);
}

/** Takes an image that the browser has failed on or not begun. One that it is fetching is left to fail. */
function consider(image: HTMLImageElement, isUnstarted?: (image: HTMLImageElement) => boolean): void {
  if (failures.has(image) || (viewers.has(image) && isReplaced(image)) || !namesIsthmus(image)) return;
  if (isReplaced(image)) {
    adopt(image); // a clone
  } else if (!isLoaded(image)) {
    if (image.loading === "lazy" && isUnstarted?.(image)) adopt(image);
  } else if (!image.naturalWidth) {
    tried.set(image, image.currentSrc);
    adopt(image);
  }
}

/** Follows a change that the page has made to an image's markup. */
function follow(image: HTMLImageElement): void {
  failures.delete(image);
  if (namesIsthmus(image)) adopt(image);
  else giveBack(image);
}

function onEvent(event: Event): void {
  const image = event.target;
  if (!(image instanceof HTMLImageElement)) return;
  if (event.type === "error") consider(image);
  viewers.get(image)?.intercept(event);
  if (event.type === "error" && failures.get(image)) {
    console.error(failures.get(image));
    failures.set(image, "");
  }
}

function imageOf(node: Node | null): HTMLImageElement | null {
  if (node instanceof HTMLSourceElement) return imageOf(node.parentNode);
  if (node instanceof HTMLPictureElement) return node.querySelector(":scope > img");
  return node instanceof HTMLImageElement ? node : null;
}

function onMutations(records: MutationRecord[]): void {
  const changes = records.filter(
    ({ target, attributeName }) => attributeName !== "srcset" || !holdsOurs(target as Element),
  );
  const changed = new Set<HTMLImageElement>();
  for (const { type, target, addedNodes } of changes) {
    const image = imageOf(target);
    // A <picture> gains its children as it is parsed too, and the browser is then fetching already.
    if (image && (type === "attributes" || isReplaced(image))) changed.add(image);
    for (const node of addedNodes) if (node instanceof Element) search(node, () => true);
  }
  changed.forEach(follow);
}

function isOutOfReach(image: HTMLImageElement): boolean {
  const [box] = image.getClientRects();
  return !box || box.top > innerHeight + OUT_OF_REACH;
}

function search(root: ParentNode, isUnstarted: (image: HTMLImageElement) => boolean): void {
  for (const element of [root, ...root.querySelectorAll("*")]) {
    if (element instanceof HTMLImageElement) consider(element, isUnstarted);
    else if (element instanceof Element) enter(element, isUnstarted);
  }
}

/** Goes into an element's shadow root, which a custom element gains only once it is defined. */
function enter(element: Element, isUnstarted: (image: HTMLImageElement) => boolean): void {
  const { localName, shadowRoot } = element;
  if (localName === "isthmus-img") return;
  if (shadowRoot) {
    listen(shadowRoot);
    search(shadowRoot, isUnstarted);
  } else if (localName.includes("-") && !element.matches(":defined")) {
    customElements.whenDefined(localName).then(() => {
      if (element.shadowRoot) watch(element.shadowRoot);
    });
  }
}

/**
 * Covers the images under `root`, now and later. The document and its open shadow roots are covered already,
 * so this is for a closed one.
 */
export function watch(root: ParentNode): void {
  listen(root);
  search(root, isOutOfReach);
}

function listen(root: ParentNode): void {
  observer ??= new MutationObserver(onMutations);
  observer.observe(root, { subtree: true, childList: true, attributeFilter: ATTRIBUTES });
  // These listeners capture, so as to come before the page's. `error` passes the window, and `load` does not.
  root.addEventListener("load", onEvent, true);
  (root === document ? window : root).addEventListener("error", onEvent, true);
}

/** What no observer can do: see `new Image()`, and tell scripts that a stand-in is not yet the picture. */
function extendPrototype(prototype: HTMLImageElement): void {
  const { src, decode } = Object.getOwnPropertyDescriptors(prototype);
  Object.defineProperties(prototype, {
    src: {
      set(this: HTMLImageElement, url: string) {
        if (isIsthmusUrl(`${url}`) && this.ownerDocument === document) adopt(this);
        src.set?.call(this, url);
      },
    },
    complete: {
      get(this: HTMLImageElement) {
        if (!isLoaded(this)) return false;
        // A file that the browser has failed on is ours next, even if we have yet to hear of it.
        if (!this.naturalWidth && this.ownerDocument === document) consider(this);
        return !viewers.get(this)?.arrival;
      },
    },
    decode: {
      async value(this: HTMLImageElement) {
        if (namesIsthmus(this)) {
          await decode.value?.call(this).catch(() => {});
          consider(this);
          await viewers.get(this)?.arrival;
        }
        return decode.value?.call(this);
      },
    },
  });
}

// On a server, importing this does nothing.
if (typeof HTMLImageElement === "function") {
  extendPrototype(HTMLImageElement.prototype);
  addEventListener("beforeprint", () => search(document, () => true));
  watchPrinting();
  watch(document);
}
