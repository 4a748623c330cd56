// Showing a .isth file.
import * as result from "./result.js";
import * as service from "./service.js";
import { Version } from "./version.js";

/** @import { Info, Task } from "./service.js" */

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
      const { info, picture, work, notices } = await byService(file, task);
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
 * The original if the file can give it, or else a PNG with every bit.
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
  } else if (format === "png" && info.bit_depth === 8) {
    result.offer(picture, named(".png"));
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
