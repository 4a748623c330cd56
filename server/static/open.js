// Showing a .isth file.
import * as result from "./result.js";
import * as service from "./service.js";
import { Version } from "./version.js";

/** @import { Info, Task } from "./service.js" */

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
    try {
      const { info, picture, work, notices } = (await byBrowser(file, task)) ?? (await byService(file, task));
      signal.throwIfAborted();
      version.picture = picture;
      result.showFacts(info, file.size);
      result.showStatus(info, file.size, work);
      result.showNotices(notices);
      offerDownload(file, info, picture, signal);
    } catch (error) {
      if (!signal.aborted) result.showError(error);
    }
  });
}

/**
 * Null if the npm package has not been built, or if the file needs a model that only the service may have.
 * @param {File} file
 * @param {Task} task
 */
async function byBrowser(file, { signal, report }) {
  /** @type {typeof import("../../codec/web/src/index.js") | null} */
  const decoder = await import(DECODER).catch(() => null);
  if (!decoder) return null;
  report("Decoding");
  const { bitDepth, maxError, modelId, modelName, prefixSizes, ...facts } = await decoder.info(file, {
    signal,
  });
  if (modelId && !modelName) return null;
  const start = performance.now();
  const picture = await decoder.toBlob(file, { signal });
  const work = `Decoded in this browser in ${Math.round(performance.now() - start)}\u00a0ms`;
  const named = { bit_depth: bitDepth, max_error: maxError, model_id: modelId, model_name: modelName };
  return { info: { ...facts, ...named, prefix_sizes: prefixSizes }, picture, work, notices: [] };
}

/**
 * @param {File} file
 * @param {Task} task
 */
async function byService(file, task) {
  const info = await service.info(file, task);
  const reply = await service.decompressToShow(file, info, task);
  const work = `Decoded by the service in ${service.codecMilliseconds(reply)}\u00a0ms`;
  return { info, picture: reply.body, work, notices: reply.notices };
}

/**
 * The original if the file can give it, or else a PNG with every bit and the metadata.
 * @param {File} file
 * @param {Info} info
 * @param {Blob} picture
 * @param {AbortSignal} signal
 */
function offerDownload(file, info, picture, signal) {
  // a.jpg.isth gives a.jpg, and not a.jpg.jpg.
  const named = (/** @type {string} */ extension) => {
    const stem = result.stem(file);
    return stem.toLowerCase().endsWith(extension) ? stem : stem + extension;
  };
  const format = result.fidelity(info) === "lossless" ? "original" : "png";
  if (picture.type === "image/jpeg") {
    result.offer(picture, named(".jpg"));
  } else {
    result.offerOnDemand(
      format === "png" ? ".png" : "the original",
      async (report) => {
        const { body, header } = await service.decompress(file, format, { signal, report });
        return [body, named(/\.\w+(?="$)/.exec(header("Content-Disposition"))?.[0] ?? "")];
      },
      signal,
    );
  }
}
