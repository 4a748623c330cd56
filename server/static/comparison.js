// Puts versions of the picture on the two sides of the wipe, and their sizes in the table.
import { byId, element, formatSize } from "./dom.js";
import { isKeyRefused, mayPass, wording } from "./service.js";
import * as viewer from "./viewer.js";

/** @import { Version } from "./version.js" */

/** @type {Record<string, string>} */
export const TITLES = { original: "Original", isthmus: "Isthmus", avif: "AVIF", webp: "WebP", jpeg: "JPEG" };

const sides = ["left", "right"].map((name) => ({
  choice: byId(`${name}-choice`, HTMLSelectElement),
  label: byId(`${name}-label`, HTMLElement),
  layer: new viewer.Layer(byId(name, HTMLImageElement)),
}));
const bar = byId("progress", HTMLProgressElement);

/** @type {Record<string, Version>} */
let versions = {};
let paired = true;
let ticker = 0;

/**
 * @param {Record<string, Version>} named By the keys of TITLES. With no original, Isthmus is shown alone.
 */
export function show(named) {
  for (const version of Object.values(versions)) version.removeEventListener("change", draw);
  versions = named;
  for (const version of Object.values(versions)) version.addEventListener("change", draw);
  paired = "original" in versions || !("isthmus" in versions);
  viewer.setPaired(paired);
  loadChosen();
}

export function clear() {
  for (const { layer } of sides) layer.show(null);
  show({});
}

/** @param {(typeof sides)[number]} side */
const nameOn = (side) => (paired ? side.choice.value : side === sides[1] ? "isthmus" : "");

function loadChosen() {
  for (const side of sides) versions[nameOn(side)]?.load();
  draw();
}

/** @param {NonNullable<Version["progress"]>} progress */
function describe({ doing, share, since }) {
  if (share !== undefined) return `${doing}… ${Math.round(100 * share)}%`;
  const seconds = Math.floor((performance.now() - since) / 1000);
  return seconds ? `${doing}… ${seconds}\u00a0s` : `${doing}…`;
}

function draw() {
  const shown = sides.map((side) => versions[nameOn(side)]);
  for (const [index, { label, layer }] of sides.entries()) {
    const version = shown[index];
    const facts = [version?.size ? formatSize(version.size) : "", version?.remark ?? ""];
    label.textContent = version?.progress ? describe(version.progress) : facts.filter(Boolean).join(". ");
    layer.image.alt = TITLES[nameOn(sides[index])] ?? "";
    // While a new picture is on its way the old one stays, faded, so that the view keeps its place.
    layer.image.classList.toggle("stale", !version?.picture);
    if (version?.picture || !version?.progress) layer.show(version?.picture ?? null);
  }

  const waits = shown.flatMap((version) => version?.progress ?? []);
  bar.hidden = !waits.length;
  const share = waits.at(-1)?.share;
  if (share === undefined) bar.removeAttribute("value");
  else bar.value = share;
  // Where neither side can be drawn, the labels still say why, and the menus lead to a side that can.
  const { original, isthmus } = versions;
  viewer.setOccupied(Boolean(isthmus?.size || isthmus?.progress || (original && !original.error)));
  drawError();

  byId("size-rows", HTMLElement).replaceChildren(...Object.keys(TITLES).map(row));
  clearTimeout(ticker);
  if (Object.values(versions).some(({ progress }) => progress)) ticker = window.setTimeout(draw, 500);
}

/** It follows the versions, so that it cannot outlast its cause. A refused key is the key form's to report. */
function drawError() {
  const passing = Object.values(versions).find(({ error }) => mayPass(error))?.error;
  const error = (!versions.isthmus?.size && versions.isthmus?.error) || passing;
  const text = error && !isKeyRefused(error) ? wording(error) : "";
  const line = byId("error-text", HTMLElement);
  if (line.textContent !== text) line.textContent = text; // or a screen reader would say it again
  byId("error", HTMLElement).hidden = !text;
  byId("retry", HTMLElement).hidden = !mayPass(error);
}

/** @param {string} name */
function row(name) {
  const version = versions[name];
  const setting = version?.setting || (version?.progress && name !== "original" ? "working…" : "");
  const size = version?.size ? formatSize(version.size) : "–";
  const line = element("tr", element("th", TITLES[name]), element("td", setting), element("td", size));
  line.classList.toggle("ours", name === "isthmus");
  return line;
}

for (const [index, side] of sides.entries()) {
  side.choice.append(...Object.entries(TITLES).map(([name, title]) => new Option(title, name)));
  side.choice.selectedIndex = index;
  side.choice.addEventListener("change", () => {
    versions[side.choice.value]?.forgetFailure();
    loadChosen();
  });
  side.layer.image.addEventListener("error", () => {
    const version = versions[nameOn(side)];
    if (version?.picture) version.remark = "This browser cannot show it.";
    draw();
  });
}
byId("retry", HTMLElement).addEventListener("click", () => {
  for (const version of Object.values(versions).filter(({ error }) => error)) {
    version.forgetFailure();
    version.load();
  }
  draw();
});
draw();
