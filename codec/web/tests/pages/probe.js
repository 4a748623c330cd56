// Runs first in each test page, and records what the page's own scripts would see.

/** Such as "load photo", for each event that got as far as an element with an id. */
window.heard = [];
for (const type of ["load", "error"])
  document.addEventListener(
    type,
    ({ target }) => target.id && target.addEventListener(type, note, { once: true }),
    true,
  );

function note({ type, target }) {
  heard.push(`${type} ${target.id}`);
}

window.$ = (selector) => document.querySelector(selector);
window.$$ = (selector) => [...document.querySelectorAll(selector)];
window.frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));

window.until = async (condition) => {
  while (!condition()) await new Promise((resolve) => setTimeout(resolve, 40));
};

/** The element's next `load` or `error`. */
window.outcome = (element) =>
  new Promise((resolve) => {
    element.onload = element.onerror = resolve;
  });

/** Waits for the page's scripts, and then for these elements. */
window.settled = async (selector) => {
  await until(() => document.readyState === "complete");
  await until(() => $$(selector).every((element) => element.complete));
  await frame();
};

window.boxOf = (element) => {
  const { x, y, width, height } = element.getBoundingClientRect();
  return [x, y, width, height].map(Math.round);
};

/** A checksum of the pixels that an <img> holds. */
window.pixelsOf = (image) => {
  const context = new OffscreenCanvas(64, 64).getContext("2d", { willReadFrequently: true });
  context.drawImage(image, 0, 0, 64, 64);
  return context.getImageData(0, 0, 64, 64).data.reduce((sum, sample) => (sum * 31 + sample) >>> 0, 0);
};

window.blockMeansOf = async (base64) => {
  const bitmap = await createImageBitmap(await (await fetch(`data:image/png;base64,${base64}`)).blob());
  const context = new OffscreenCanvas(900, 600).getContext("2d", { willReadFrequently: true });
  context.drawImage(bitmap, 0, 0);
  const means = new Float32Array(225 * 150 * 4);
  for (const [index, sample] of context.getImageData(0, 0, 900, 600).data.entries()) {
    const [y, x] = [Math.floor(index / 3600), (index >> 2) % 900];
    means[4 * (225 * (y >> 2) + (x >> 2)) + (index & 3)] += sample / 16;
  }
  return means;
};
