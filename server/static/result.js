// What the panel says about a .isth file, and its download.
import { byId, element, formatSize } from "./dom.js";
import { isUnreadable, mayPass, wording } from "./service.js";

/** @import { Info, Report } from "./service.js" */

const link = byId("download", HTMLAnchorElement);
const problem = byId("download-problem", HTMLElement);
const status = byId("status", HTMLElement);

export function clear() {
  status.textContent = problem.textContent = "";
  showNotices([]);
  for (const fact of byId("facts", HTMLElement).querySelectorAll("td")) fact.textContent = "–";
  URL.revokeObjectURL(link.href);
  link.removeAttribute("href");
  link.textContent = "Download";
  link.onclick = null;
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
  status.textContent = width ? `${width} × ${height}, ${rate} bits a pixel\n${work}` : work;
}

/**
 * The coding, and what it keeps.
 * @param {Info} info
 * @param {string} ifLossy
 */
export function coding({ coding, original, max_error }, ifLossy) {
  if (coding === "reversible") return "byte for byte";
  if (coding === "jpeg") return original ? "jpeg, byte for byte" : "jpeg, stripped";
  if (max_error === null) return `${coding}, ${ifLossy}`;
  return max_error ? `${coding}, within ${max_error}` : `${coding}, lossless`;
}

/**
 * Notices of what a file lacks.
 * @param {Info} info
 */
export function losses({ coding, original }) {
  if (coding !== "jpeg" || original) return [];
  return ["the JPEG's metadata was removed, so its pixels come back, but not the original file"];
}

/**
 * A file that is kept whole is of use even if it cannot be drawn.
 * @param {Info} info
 * @param {unknown} error
 */
export function whyNotShown({ original, model_id, model_name }, error) {
  const canRestore = original && (model_name || !model_id);
  if (!canRestore || !isUnreadable(error)) return error;
  return new Error("it holds no picture that can be drawn, but the file comes back byte for byte");
}

/**
 * @param {Info} info
 * @param {number} size
 */
export function showFacts(info, size) {
  const facts = {
    size: formatSize(size),
    coding: coding(info, "lossy"),
    depth: info.has_picture ? `${info.bit_depth} bits` : "–",
    model: info.model_name || info.model_id || "none",
  };
  for (const [name, text] of Object.entries(facts)) byId(`fact-${name}`, HTMLElement).textContent = text;
}

/**
 * @param {Blob} content
 * @param {string} name
 */
export function offer(content, name, what = extension(name)) {
  link.href = URL.createObjectURL(content);
  link.download = name;
  link.textContent = `Download ${what} (${formatSize(content.size)})`;
}

/**
 * For a file that is made only if it is wanted.
 * @param {string} what
 * @param {string} name
 * @param {(report: Report) => Promise<Blob>} make
 * @param {AbortSignal} signal
 */
export function offerOnDemand(what, name, make, signal) {
  link.href = "#";
  link.textContent = `Download ${what}`;
  link.onclick = async (event) => {
    event.preventDefault();
    link.onclick = (again) => again.preventDefault();
    problem.textContent = "";
    try {
      const made = await make((doing) => (link.textContent = `${doing}…`));
      signal.throwIfAborted();
      offer(made, name, what);
      link.onclick = null;
      // The link itself would ignore a click if the user's own were still being handled.
      Object.assign(document.createElement("a"), { href: link.href, download: name }).click();
    } catch (error) {
      if (signal.aborted) return;
      problem.textContent = wording(error) + (mayPass(error) ? " Press Download to try again." : "");
      offerOnDemand(what, name, make, signal);
    }
  };
}

/** @param {File} file */
export const stem = (file) => file.name.replace(/(.)\.[^.]*$/s, "$1");

/** @param {string} name */
export const extension = (name) => name.slice(name.lastIndexOf("."));
