// What a page's markup asks of an <img>, and how another picture is put in its place.
//
// Only `srcset` is ever written. It outranks `src`, which therefore stays as scripts and frameworks left it.
import { blank } from "./stand-ins.js";

/** One entry of a `srcset`. */
export interface Candidate {
  url: string;
  /** Such as "2x" or "800w", or empty. */
  descriptor: string;
}

type Holder = HTMLImageElement | HTMLSourceElement;

export const MEDIA_TYPE = "image/x-isthmus";
/** Keeps the page's own `srcset` while ours is in place. Being an attribute, it survives cloning. */
const SAVED = "data-isthmus-srcset";
/** A URL may hold commas, but does not end in one. */
const CANDIDATE = /[\s,]*(\S*[^\s,])(?:,+|\s*([^,]*))/gy;

const written = new WeakMap<Holder, string>();

/** By the end of its path, or else of its query or fragment. */
export function isIsthmusUrl(url: string): boolean {
  return /\.isth\s*($|[?#])/i.test(url) || url.startsWith(`data:${MEDIA_TYPE}`);
}

export function sourcesOf(image: HTMLImageElement): HTMLSourceElement[] {
  if (image.parentElement?.localName !== "picture") return [];
  const siblings = [...image.parentElement.children];
  const earlier = siblings.slice(0, siblings.indexOf(image));
  return earlier.filter((sibling): sibling is HTMLSourceElement => sibling.localName === "source");
}

/** Whether its `srcset` is the one that we last gave it. */
export function holdsOurs(holder: Element): boolean {
  return written.get(holder as Holder) === (holder.getAttribute("srcset") ?? "");
}

export function isReplaced(image: HTMLImageElement): boolean {
  return image.hasAttribute(SAVED);
}

function ownSrcset(holder: Holder): string {
  const isRewritten = written.has(holder) && !holdsOurs(holder);
  return (isRewritten ? null : holder.getAttribute(SAVED)) ?? holder.srcset;
}

function candidatesOf(holder: Holder): Candidate[] {
  const entries = [...ownSrcset(holder).matchAll(CANDIDATE)];
  return entries.map(([, url, descriptor = ""]) => ({ url, descriptor: descriptor.trim() }));
}

export function namesIsthmus(image: HTMLImageElement): boolean {
  const candidates = [...sourcesOf(image), image].flatMap(candidatesOf);
  return isIsthmusUrl(image.src) || candidates.some(({ url }) => isIsthmusUrl(url));
}

function write(holder: Holder, srcset: string): void {
  written.set(holder, srcset);
  if (srcset) holder.setAttribute("srcset", srcset);
  else holder.removeAttribute("srcset");
}

/** Makes the browser load this candidate, whichever source it prefers. */
export function replace(image: HTMLImageElement, { url, descriptor }: Candidate): void {
  for (const holder of [...sourcesOf(image).filter(ownSrcset), image]) {
    holder.setAttribute(SAVED, ownSrcset(holder));
    write(holder, `${url} ${descriptor}`.trim());
  }
}

export function putBack(image: HTMLImageElement): void {
  for (const holder of [...sourcesOf(image), image].filter((holder) => holder.hasAttribute(SAVED))) {
    write(holder, ownSrcset(holder));
    holder.removeAttribute(SAVED);
  }
}

/**
 * The candidate that the browser would take if it knew the format. It is asked through a copy of the markup,
 * outside the page, in which each URL is a blank picture of its own; so nothing is fetched.
 */
export async function choose(image: HTMLImageElement): Promise<Candidate> {
  const plain = { url: image.src, descriptor: "" };
  const holders = [...sourcesOf(image), image];
  if (!holders.some(ownSrcset)) return plain;

  const blanks = new Map<{ href: string }, Candidate>();
  const blankFor = (candidate: Candidate) => {
    const url = blank(1, 1);
    blanks.set(url, candidate);
    return url.href;
  };
  const picture = document.createElement("picture");
  const twin = new Image();
  for (const holder of holders) {
    const copy = picture.appendChild(holder === image ? twin : document.createElement("source"));
    if (holder instanceof HTMLSourceElement) {
      copy.setAttribute("media", holder.media);
      if (holder.type && holder.type !== MEDIA_TYPE) copy.setAttribute("type", holder.type);
    }
    // The copy has no width of its own for "auto" to take.
    copy.sizes = image.width ? holder.sizes.replace(/^\s*auto\b/i, `${image.width}px`) : holder.sizes;
    copy.srcset = candidatesOf(holder)
      .map((candidate) => `${blankFor(candidate)} ${candidate.descriptor}`)
      .join(", ");
  }
  twin.src = blankFor(plain);
  await new Promise((resolve) => {
    twin.onload = twin.onerror = resolve;
  });
  const { url, descriptor } = [...blanks].find(([{ href }]) => href === twin.currentSrc)?.[1] ?? plain;
  return { url: url && new URL(url, image.baseURI).href, descriptor };
}
