// Calls to the service. They use XMLHttpRequest because fetch does not report an upload's progress.

/** @typedef {(doing: string, share?: number) => void} Report */
/** @typedef {{ signal: AbortSignal, report: Report }} Task */
/** @typedef {{ body: Blob, header: (name: string) => string, notices: string[] }} Reply */

const WEBP_MAX_SIDE = 16383;

/** Emits "needed" when the service asks for a key. The key is held in memory only. */
export const apiKey = Object.assign(new EventTarget(), { value: "" });

/** @type {Record<number, string>} Failures that may pass, by their status. With 0, nothing came back. */
const PASSING = {
  0: "the service cannot be reached, or the file cannot be read",
  408: "the upload stalled",
  502: "the service cannot be reached",
  503: "the service is busy",
  504: "the service took too long",
};

class ServiceError extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const mayPass = (error) => error instanceof ServiceError && error.status in PASSING;

/** @param {unknown} error */
export const isKeyRefused = (error) => error instanceof ServiceError && error.status === 401;

/** @param {unknown} error From the service, or from the browser's decoder. */
export function isUnreadable(error) {
  if (error instanceof ServiceError) return [415, 422].includes(error.status);
  return error instanceof Error && "code" in error && error.code === "unsupported";
}

/**
 * Any error as a sentence.
 * @param {unknown} error
 */
export function wording(error) {
  const text = error instanceof Error ? error.message : String(error);
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}

/**
 * @param {string} route
 * @param {Task} task
 * @param {{ body?: Blob, options?: Record<string, string>, doing?: string }} [request]
 * @returns {Promise<Reply>}
 */
export async function call(route, { signal, report }, { body, options, doing = "Working" } = {}) {
  signal.throwIfAborted();
  const request = new XMLHttpRequest();
  request.open(body ? "POST" : "GET", `${route}?${new URLSearchParams(options)}`);
  request.responseType = "blob";
  if (apiKey.value) request.setRequestHeader("Authorization", `Bearer ${apiKey.value}`);
  request.upload.onprogress = ({ loaded, total }) => report("Uploading", loaded / total);
  request.upload.onload = () => report(doing);
  request.onprogress = ({ loaded, total }) => report("Receiving", total ? loaded / total : undefined);
  const abort = () => request.abort();
  signal.addEventListener("abort", abort);
  report(doing);
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(body);
  });
  signal.removeEventListener("abort", abort);
  signal.throwIfAborted();

  if (request.status in PASSING) throw new ServiceError(PASSING[request.status], request.status);
  /** @param {string} name */
  const header = (name) => request.getResponseHeader(name) ?? "";
  if (request.status === 200) {
    return { body: request.response, header, notices: JSON.parse(header("Isthmus-Notices") || "[]") };
  }
  if (request.status === 401) {
    apiKey.dispatchEvent(new Event("needed"));
    throw new ServiceError("the service needs its key", request.status);
  }
  if (request.status === 415 && !body?.size) throw new ServiceError("the file is empty", request.status);
  // A proxy's own errors are not JSON.
  const problem = await new Response(request.response).json().catch(() => ({}));
  throw new ServiceError(problem.detail ?? `HTTP status ${request.status}`, request.status);
}

/**
 * @typedef {object} Info The part of /v1/info's reply that the page uses.
 * @property {number} width
 * @property {number} height
 * @property {number} bit_depth
 * @property {string} coding
 * @property {boolean} original
 * @property {boolean} has_picture
 * @property {number | null} max_error
 * @property {string} model_id
 * @property {string | null} model_name
 * @property {Record<number, number>} prefix_sizes
 */

/**
 * @param {Blob} body
 * @param {Task} task
 * @returns {Promise<Info>}
 */
export async function info(body, task) {
  return JSON.parse(await (await call("v1/info", task, { body, doing: "Checking" })).body.text());
}

/**
 * @param {Blob} body
 * @param {string} format
 * @param {Task} task
 */
export function decompress(body, format, task) {
  return call("v1/decompress", task, { body, options: { format }, doing: "Decompressing" });
}

/**
 * The picture in 8 bits, as the other versions are. A PNG would keep a deep one's bits, and its HDR.
 * @param {Blob} body
 * @param {Info} info
 * @param {Task} task
 */
export function decompressToShow(body, { bit_depth, width, height }, task) {
  return decompress(body, bit_depth > 8 && Math.max(width, height) <= WEBP_MAX_SIDE ? "webp" : "png", task);
}

/** @param {Reply} reply */
export function codecMilliseconds({ header }) {
  return Math.round(Number(/codec;dur=([\d.]+)/.exec(header("Server-Timing"))?.[1]));
}
