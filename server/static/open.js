// Showing a .isth file. One that the browser can decode is never sent anywhere, even to save it.
import * as result from "./result.js";
import * as service from "./service.js";
import { Version } from "./version.js";

/** @import { Info, Report, Task } from "./service.js" */

/**
 * @typedef {object} Reader The browser's decoder, or the service.
 * @property {Info} info
 * @property {() => Promise<{ picture: Blob, work: string, notices: string[] }>} show
 * @property {(report: Report) => Promise<Blob>} save The file that it holds, or else its picture as PNG.
 */

const DECODER = "./isthmus/index.js";
const MAGIC = [0x89, 0x49, 0x53, 0x54];

/** @param {File} file */
export async function isPacked(file) {
  const start = new Uint8Array(await file.slice(0, MAGIC.length).arrayBuffer());
  return MAGIC.every((byte, index) => byte === start[index]);
}

/**
 * @param {File} file
 * @param {AbortSignal} signal
 */
export function opened(file, signal) {
  return new Version(signal, async (version, task) => {
    const { info, show, save } = (await inBrowser(file, task)) ?? (await byService(file, task));
    signal.throwIfAborted();
    version.size = file.size;
    result.showFacts(info, file.size);
    const name = savedName(file, info);
    result.offerOnDemand(info.original ? "the original" : result.extension(name), name, save, signal);

    const { picture, work, notices } = await show().catch((error) => {
      throw result.whyNotShown(info, error);
    });
    signal.throwIfAborted();
    version.picture = picture;
    result.showStatus(info, file.size, work);
    result.showNotices([...notices, ...result.losses(info)]);
  });
}

/** @param {Info} info */
const holdsFile = ({ original, coding }) => original || coding === "jpeg";

/**
 * a.jpg.isth gives a.jpg, and not a.jpg.jpg.
 * @param {File} file
 * @param {Info} info
 */
function savedName(file, info) {
  const stem = result.stem(file);
  if (info.coding === "reversible" && (stem.includes(".") || !info.has_picture)) return stem;
  if (info.coding === "jpeg") return /\.jpe?g$/i.test(stem) ? stem : `${stem}.jpg`;
  return /\.png$/i.test(stem) ? stem : `${stem}.png`;
}

/**
 * Null if the npm package has not been built, or if the file needs a model that only the service may have.
 * @param {File} file
 * @param {Task} task
 * @returns {Promise<Reader | null>}
 */
async function inBrowser(file, { signal, report }) {
  /** @type {typeof import("../../codec/web/src/index.js") | null} */
  const decoder = await import(DECODER).catch(() => null);
  if (!decoder) return null;
  report("Decoding");
  const facts = await decoder.info(file, { signal });
  if (facts.modelId && !facts.modelName) return null;
  const info = /** @type {Info} */ (
    Object.fromEntries(Object.entries(facts).map(([name, value]) => [inSnakeCase(name), value]))
  );
  /** @type {Promise<Blob> | undefined} */
  let decoded;
  const decode = () => (decoded ??= decoder.toBlob(file, { signal }));
  return {
    info,
    async show() {
      const start = performance.now();
      const picture = await decode();
      const work = `Decoded in this browser in ${Math.round(performance.now() - start)}\u00a0ms`;
      const lacks = "the download has no EXIF or XMP, which the command isthmus decompress keeps";
      return { picture, work, notices: holdsFile(info) || facts.prefixSizes[1] === file.size ? [] : [lacks] };
    },
    async save(report) {
      report("Restoring");
      return holdsFile(info) ? new Blob([await decoder.restore(file, { signal })]) : decode();
    },
  };
}

/** @param {string} name */
const inSnakeCase = (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/**
 * @param {File} file
 * @param {Task} task
 * @returns {Promise<Reader>}
 */
async function byService(file, task) {
  const info = await service.info(file, task);
  return {
    info,
    async show() {
      const reply = await service.decompressToShow(file, info, task);
      const work = `Decoded by the service in ${service.codecMilliseconds(reply)}\u00a0ms`;
      return { picture: reply.body, work, notices: reply.notices };
    },
    async save(report) {
      const format = holdsFile(info) ? "original" : "png";
      return (await service.decompress(file, format, { signal: task.signal, report })).body;
    },
  };
}
