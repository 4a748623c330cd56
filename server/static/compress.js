// The versions of a picture that is being compressed.
import { TITLES } from "./comparison.js";
import { formatSize } from "./dom.js";
import * as result from "./result.js";
import * as service from "./service.js";
import { Version } from "./version.js";

/** @import { Task } from "./service.js" */

const PEERS = ["avif", "webp", "jpeg"];
// The peers of a larger picture keep the service busy for long, so each waits until it is put on a side.
const EAGER_PIXELS = 4_000_000;
/** @type {Record<string, string>} */
const MISFITS = {
  smallest: "cannot get as small as Isthmus's",
  largest: "at its best is smaller than Isthmus's",
  nearest: "has no setting nearer to Isthmus's",
};

/**
 * @param {File} file
 * @param {AbortSignal} signal
 */
export function originalOf(file, signal) {
  const original = new Version(signal, async (version, task) => {
    version.picture = (await service.call("page/original", task, { body: file, doing: "Reading" })).body;
  });
  original.size = file.size;
  return original;
}

/**
 * Isthmus's version, and the peers' at its size.
 * @param {File} file
 * @param {Record<string, string>} options
 * @param {number} delay Milliseconds before anything is sent.
 * @param {AbortSignal} signal
 */
export function versionsOf(file, options, delay, signal) {
  /** @type {ReturnType<typeof compress> | undefined} */
  let compressed;

  const isthmus = new Version(signal, async (version, task) => {
    task.report("Compressing");
    compressed = new Promise((resolve) => setTimeout(resolve, delay)).then(() =>
      compress(file, options, task),
    );
    const { packed, info, size } = await compressed;
    version.size = size;
    version.setting = result.coding(info, `quality ${options.quality}`);
    const decoded = await service.decompressToShow(packed, info, task).catch((error) => {
      throw result.whyNotShown(info, error);
    });
    version.picture = decoded.body;
    if (info.width * info.height <= EAGER_PIXELS) loadInTurn(Object.values(peers));
  });

  /** @param {string} format */
  const peer = (format) =>
    new Version(signal, async (version, task) => {
      task.report("Waiting for Isthmus");
      isthmus.load();
      const ours = await compressed?.catch(() => null);
      if (!ours) throw new Error("there is no size to match");
      const { body, header, notices } = await service.call("page/peer", task, {
        body: file,
        options: { format, size: String(ours.size), graphics: String(ours.info.coding === "graphics") },
        doing: `Fitting ${TITLES[format]} to ${formatSize(ours.size)}`,
      });
      const misfit = MISFITS[header("Isthmus-Fit")];
      const remarks = [
        ...(misfit ? [`${TITLES[format]} ${misfit} ${formatSize(ours.size)}`] : []),
        ...notices,
      ];
      const remark = remarks.map((text) => `${text}.`).join(" ");
      Object.assign(version, { picture: body, size: body.size, setting: header("Isthmus-Setting"), remark });
    });

  const peers = Object.fromEntries(PEERS.map((format) => [format, peer(format)]));
  return { isthmus, ...peers };
}

/** @param {Version[]} versions */
async function loadInTurn(versions) {
  for (const version of versions) await version.load();
}

/**
 * @param {File} file
 * @param {Record<string, string>} options
 * @param {Task} task
 */
async function compress(file, options, task) {
  const reply = await service.call("v1/compress", task, { body: file, options, doing: "Compressing" });
  const packed = reply.body;
  const info = await service.info(packed, task);
  task.signal.throwIfAborted();
  // The peers are given no EXIF or XMP, which come last in a .isth file.
  const size = info.original ? packed.size : info.prefix_sizes[1];
  const notices = [...reply.notices, ...result.losses(info)];
  if (size < packed.size)
    notices.push(`the comparison leaves out ${formatSize(packed.size - size)} of metadata`);
  if (packed.size > file.size) notices.push("the result is larger than the original");
  result.showStatus(info, size, `Encoded in ${service.codecMilliseconds(reply)}\u00a0ms`);
  result.showNotices(notices);
  result.offer(packed, `${info.coding === "reversible" ? file.name : result.stem(file)}.isth`);
  return { packed, info, size };
}
