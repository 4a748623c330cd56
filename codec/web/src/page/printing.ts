// Chromium loads a page's lazy images before printing it, and waits a while for whatever is loading. It knows
// nothing of pictures that are being decoded.
import { ObjectUrl } from "./stand-ins.js";

/** It waits no longer than this. */
const PATIENCE_MILLISECONDS = 2000;

/** For `beforeprint`. `waiting` gives the images whose pictures are yet to come. */
export async function prepareToPrint(waiting: () => HTMLImageElement[]): Promise<void> {
  // Later, since Chromium waits only if it finds them still lazy.
  setTimeout(() => {
    for (const image of waiting()) image.loading = "eager";
  });
  // One empty image after another keeps the page loading.
  const deadline = performance.now() + PATIENCE_MILLISECONDS;
  while (waiting().length && performance.now() < deadline) {
    const url = new ObjectUrl(new Blob());
    await new Promise((onerror) => Object.assign(new Image(), { onerror, src: url.href }));
  }
}
