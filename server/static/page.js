// Sends the chosen file through the service's routes and shows what comes back.
import { element } from "./element.js";
import * as viewer from "./viewer.js";

const $ = (id) => document.getElementById(id);
const MAGIC = [0x89, 0x49, 0x53, 0x54];

let apiKey = ""; // in memory only: a reload forgets it
let file = null;
let originalShown = null;
let latest = new AbortController();

async function call(route, { body, options = {}, signal } = {}) {
  const response = await fetch(`${route}?${new URLSearchParams(options)}`, {
    method: body ? "POST" : "GET",
    headers: apiKey ? { Authorization: `Bearer ${apiKey}` } : {},
    body,
    signal,
  }).catch(() => {
    throw new Error("the service cannot be reached, or the file cannot be read");
  });
  if (response.ok) return response;
  if (response.status === 401) {
    $("key-form").hidden = false;
    $("key").focus();
  }
  // A proxy's own errors are not JSON.
  const problem = await response.json().catch(() => ({}));
  throw Object.assign(new Error(problem.detail ?? `HTTP status ${response.status}`), { status: response.status });
}

function report(error) {
  $("error").hidden = !error;
  $("error").textContent = error ? `Error: ${error.message}` : "";
}

function formatSize(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(2)} MB`;
}

function showSizes(coded, note) {
  const largest = Math.max(...coded.map(({ size }) => size));
  const row = ({ name, size, psnr }) => {
    const decibels = psnr === undefined ? "" : psnr === null ? "exact" : `${psnr.toFixed(1)} dB`;
    return element("tr", element("th", name), element("td", formatSize(size)), element("td", decibels));
  };
  const rows = coded.map(row);
  rows.forEach((line, i) => line.style.setProperty("--share", `${(100 * coded[i].size) / largest}%`));
  rows[0].className = "ours";
  $("size-rows").replaceChildren(row({ name: "Original", size: file.size }), ...rows);
  $("sizes-note").textContent = note;
  $("sizes").hidden = false;
}

function showResult(response, verb, size, download, extension) {
  const [width, height] = ["Width", "Height"].map((side) => response.headers.get(`Isthmus-${side}`));
  const time = Math.round(/codec;dur=([\d.]+)/.exec(response.headers.get("Server-Timing"))[1]);
  const rate = ((8 * size) / (width * height)).toFixed(2);
  $("status").textContent = `${width} × ${height}, ${rate} bits a pixel, ${verb} in ${time}\u00a0ms`;
  const notices = JSON.parse(response.headers.get("Isthmus-Notices") ?? "[]");
  $("notices").replaceChildren(...notices.map((notice) => element("li", notice)));
  URL.revokeObjectURL($("download").href);
  Object.assign($("download"), {
    href: URL.createObjectURL(download),
    download: file.name.replace(/(.)\.[^.]*$/s, "$1") + extension,
    textContent: `Download ${extension} (${formatSize(download.size)})`,
    hidden: false,
  });
}

async function view(signal) {
  $("status").textContent = "Decompressing…";
  const response = await call("v1/decompress", { body: file, options: { format: "png" }, signal });
  const decoded = await response.blob();
  await viewer.show(decoded, { paired: false });
  signal.throwIfAborted();
  showResult(response, "decoded", file.size, decoded, ".png");
}

async function showOriginal(signal) {
  const chosen = file;
  if (originalShown === chosen) return;
  originalShown = null;
  await viewer.setOriginal(chosen).catch(async () => {
    // Browsers do not read TIFF, PNM or HEIC.
    await viewer.setOriginal(await (await call("page/original", { body: chosen, signal })).blob());
  });
  originalShown = chosen;
}

async function compress(signal) {
  $("status").textContent = "Compressing…";
  const options = { quality: $("quality").value, model: $("model").value, strip: $("strip").checked };
  const response = await call("v1/compress", { body: file, options, signal });
  const packed = await response.blob();
  const decoded = await call("v1/decompress", { body: packed, options: { format: "png" }, signal });
  await showOriginal(signal);
  await viewer.show(await decoded.blob(), { paired: true });
  signal.throwIfAborted();
  showResult(response, "encoded", packed.size, packed, ".isth");
  const ours = [{ name: "Isthmus", size: packed.size }];
  showSizes(ours, "Matching JPEG, WebP and AVIF to this PSNR…");
  try {
    const coded = await (await call("page/compare", { body: file, options, signal })).json();
    showSizes(coded, "The others are set as near to the same PSNR as they go.");
  } catch (error) {
    signal.throwIfAborted();
    showSizes(ours, `No comparison: ${error.message}`);
  }
}

async function update() {
  latest.abort();
  const { signal } = (latest = new AbortController());
  report(null);
  // Nothing on show may belong to other settings than the ones now chosen.
  $("download").hidden = $("sizes").hidden = true;
  $("notices").replaceChildren();
  try {
    if (!$("model").length) await loadModels(signal);
    if (!file) return;
    const start = new Uint8Array(await file.slice(0, MAGIC.length).arrayBuffer());
    const isPacked = MAGIC.every((byte, i) => byte === start[i]);
    signal.throwIfAborted();
    $("options").disabled = isPacked;
    await (isPacked ? view(signal) : compress(signal));
  } catch (error) {
    if (signal.aborted) return;
    $("status").textContent = "";
    viewer.clear();
    if (error.status !== 401 || apiKey) report(error);
  }
}

async function loadModels(signal) {
  const models = await (await call("v1/models", { signal })).json();
  $("model").replaceChildren(...models.map(({ name }) => new Option(name)));
}

function choose(chosen) {
  if (!chosen) return;
  file = chosen;
  $("name").textContent = file.name;
  viewer.clear();
  update();
}

let settling;
$("quality").addEventListener("input", () => {
  $("quality-value").value = $("quality").value;
  latest.abort();
  $("download").hidden = true;
  clearTimeout(settling);
  settling = setTimeout(update, 250);
});
$("model").addEventListener("change", update);
$("strip").addEventListener("change", update);
$("choose").addEventListener("click", () => $("file").click());
$("empty").addEventListener("click", () => $("file").click());
$("file").addEventListener("change", () => {
  choose($("file").files[0]);
  $("file").value = ""; // so that the same file can be chosen again
});
$("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  apiKey = $("key").value.trim();
  $("key-form").hidden = true;
  $("choose").focus();
  update();
});
addEventListener("paste", (event) => choose(event.clipboardData.files[0]));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  choose(event.dataTransfer.files[0]);
});

$("quality-value").value = $("quality").value; // Firefox restores the slider after a reload
update();
