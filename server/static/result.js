// What the panel says about a .isth file, and its download.
import { byId, element, formatSize } from "./dom.js";
import { apiKey, ServiceError } from "./service.js";

/** @import { Info, Report } from "./service.js" */

const link = byId("download", HTMLAnchorElement);
const status = byId("status", HTMLElement);

export function clear() {
  status.textContent = byId("error", HTMLElement).textContent = "";
  showNotices([]);
  for (const fact of byId("facts", HTMLElement).querySelectorAll("td")) fact.textContent = "–";
  URL.revokeObjectURL(link.href);
  link.removeAttribute("href");
  link.textContent = "Download";
  link.onclick = null;
}

/** @param {unknown} error */
export function showError(error) {
  const awaitsKey = error instanceof ServiceError && error.status === 401 && !apiKey.value;
  if (awaitsKey) return;
  byId("error", HTMLElement).textContent = `Error: ${error instanceof Error ? error.message : error}`;
}

/** @param {string[]} notices */
export function showNotices(notices) {
  byId("notices", HTMLElement).replaceChildren(...notices.map((notice) => element("li", notice)));
}

/**
 * @param {Info} info
 * @param {number} size
 * @param {string} work Such as "Encoded in 80 ms".
 */
export function showStatus({ width, height }, size, work) {
  const rate = ((8 * size) / (width * height)).toFixed(2);
  status.textContent = `${width} × ${height}, ${rate} bits a pixel\n${work}`;
}

/** @param {Info} info */
export function fidelity({ coding, max_error }) {
  if (coding === "jpeg" || max_error === 0) return "lossless";
  return max_error === null ? "lossy" : `within ${max_error}`;
}

/**
 * @param {Info} info
 * @param {number} size
 */
export function showFacts(info, size) {
  const facts = {
    size: formatSize(size),
    coding: `${info.coding}, ${fidelity(info)}`,
    depth: `${info.bit_depth} bits`,
    model: info.model_name || info.model_id || "none",
  };
  for (const [name, text] of Object.entries(facts)) byId(`fact-${name}`, HTMLElement).textContent = text;
}

/**
 * @param {Blob} content
 * @param {string} name
 */
export function offer(content, name) {
  link.href = URL.createObjectURL(content);
  link.download = name;
  link.textContent = `Download ${name.slice(name.lastIndexOf("."))} (${formatSize(content.size)})`;
}

/**
 * For a file that is made only if it is wanted.
 * @param {string} what
 * @param {(report: Report) => Promise<[Blob, string]>} make Gives the file and its name.
 * @param {AbortSignal} signal
 */
export function offerOnDemand(what, make, signal) {
  link.href = "#";
  link.textContent = `Download ${what}`;
  link.onclick = async (event) => {
    event.preventDefault();
    link.onclick = (again) => again.preventDefault();
    try {
      const made = await make((doing) => (link.textContent = `${doing}…`));
      signal.throwIfAborted();
      offer(...made);
      link.onclick = null;
      link.click();
    } catch (error) {
      if (signal.aborted) return;
      showError(error);
      offerOnDemand(what, make, signal);
    }
  };
}

/** @param {File} file */
export const stem = (file) => file.name.replace(/(.)\.[^.]*$/s, "$1");
