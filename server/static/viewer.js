// The stage: two pictures under one zoom and pan, with a wipe between them.
import { byId } from "./dom.js";

const stage = byId("stage", HTMLElement);
const divider = byId("divider", HTMLElement);
const wipe = byId("wipe", HTMLInputElement);

const MAX_ZOOM = 16;
const PAN_STEP = 48;
/** @type {Record<string, [number, number]>} */
const PAN_KEYS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
/** @type {Record<string, number>} */
const ZOOM_KEYS = { "+": 1, "=": 1, "-": -1 };

// x and y are the offset of the picture's centre from the stage's, in CSS pixels.
const view = { width: 0, height: 0, zoom: 1, x: 0, y: 0, fitted: true };

/** One side's picture. */
export class Layer {
  /** @type {Blob | null} */
  #shown = null;

  /** @param {HTMLImageElement} image */
  constructor(image) {
    this.image = image;
    image.addEventListener("load", () => {
      Object.assign(view, { width: image.naturalWidth, height: image.naturalHeight });
      draw();
      image.hidden = false;
    });
    image.addEventListener("error", () => (image.hidden = true));
  }

  /** @param {Blob | null} picture */
  show(picture) {
    if (picture === this.#shown) return;
    this.#shown = picture;
    URL.revokeObjectURL(this.image.src);
    if (picture) {
      this.image.src = URL.createObjectURL(picture);
    } else {
      this.image.removeAttribute("src");
      this.image.hidden = true;
    }
  }
}

/** @param {boolean} paired */
export function setPaired(paired) {
  document.body.classList.toggle("unpaired", !paired);
}

/** @param {boolean} occupied */
export function setOccupied(occupied) {
  byId("empty", HTMLElement).hidden = occupied;
  byId("scene", HTMLElement).hidden = !occupied;
  byId("tools", HTMLFieldSetElement).disabled = !occupied;
}

export function fit() {
  view.fitted = true;
  draw();
}

/** @type {(value: number, low: number, high: number) => number} */
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const fitZoom = () => Math.min(stage.clientWidth / view.width, stage.clientHeight / view.height, MAX_ZOOM);

function draw() {
  stage.style.setProperty("--wipe", `${wipe.value}%`);
  if (!view.width || !stage.clientWidth) return;
  if (view.fitted) view.zoom = fitZoom();
  const [width, height] = [view.width * view.zoom, view.height * view.zoom];
  const slackX = Math.max(0, (width - stage.clientWidth) / 2);
  const slackY = Math.max(0, (height - stage.clientHeight) / 2);
  view.x = clamp(view.x, -slackX, slackX);
  view.y = clamp(view.y, -slackY, slackY);
  // Whole pixels, or the browser would blur both pictures even at 100%.
  const left = Math.round((stage.clientWidth - width) / 2 + view.x);
  const top = Math.round((stage.clientHeight - height) / 2 + view.y);
  for (const [name, value] of Object.entries({ width, height, left, top })) {
    stage.style.setProperty(`--${name}`, `${value}px`);
  }
  stage.classList.toggle("magnified", view.zoom >= 2);
  byId("zoom", HTMLOutputElement).value = `${Math.round(view.zoom * 100)}%`;
}

/**
 * Keeps the point (x, y), measured from the stage's centre, still.
 * @param {number} wanted
 */
function zoomTo(wanted, x = 0, y = 0) {
  const zoom = clamp(wanted, Math.min(fitZoom(), 1), MAX_ZOOM);
  const growth = zoom / view.zoom;
  Object.assign(view, { zoom, x: x + (view.x - x) * growth, y: y + (view.y - y) * growth, fitted: false });
  draw();
}

/**
 * To the next power of two, so that 100% is always a stop.
 * @param {number} direction
 */
function stepZoom(direction) {
  zoomTo(2 ** (direction * (Math.floor(direction * Math.log2(view.zoom)) + 1)));
}

/** @type {(x: number, y: number) => void} */
const pan = (x, y) => {
  view.x += x;
  view.y += y;
  draw();
};

/** @param {MouseEvent} event */
function fromCentre({ clientX, clientY }) {
  const box = stage.getBoundingClientRect();
  return { x: clientX - box.left - box.width / 2, y: clientY - box.top - box.height / 2 };
}

/** @type {Map<number, { x: number, y: number }>} The fingers, or the mouse, that are down. */
const pointers = new Map();
let wiping = false;

/** The middle of the first two pointers, and the distance between them, which is 0 if there is only one. */
function grip() {
  const [a, b = a] = pointers.values();
  return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, spread: Math.hypot(a.x - b.x, a.y - b.y) };
}

stage.addEventListener("pointerdown", (event) => {
  if (event.button) return;
  wiping = !pointers.size && event.target === divider;
  pointers.set(event.pointerId, fromCentre(event));
  stage.setPointerCapture(event.pointerId);
});

stage.addEventListener("pointermove", (event) => {
  if (!pointers.has(event.pointerId)) return;
  const before = grip();
  pointers.set(event.pointerId, fromCentre(event));
  const after = grip();
  if (wiping) {
    wipe.valueAsNumber = 50 + (100 * after.x) / stage.clientWidth;
    draw();
    return;
  }
  if (before.spread && after.spread) zoomTo((view.zoom * after.spread) / before.spread, before.x, before.y);
  pan(after.x - before.x, after.y - before.y);
});

stage.addEventListener("pointerup", ({ pointerId }) => pointers.delete(pointerId));
stage.addEventListener("pointercancel", ({ pointerId }) => pointers.delete(pointerId));

stage.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    const { x, y } = fromCentre(event);
    // A pinch on a touchpad comes as small turns of the wheel with Control held.
    zoomTo(view.zoom * 2 ** clamp(-event.deltaY / (event.ctrlKey ? 70 : 300), -1, 1), x, y);
  },
  { passive: false },
);

stage.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key in PAN_KEYS) pan(PAN_KEYS[event.key][0] * PAN_STEP, PAN_KEYS[event.key][1] * PAN_STEP);
  else if (event.key in ZOOM_KEYS) stepZoom(ZOOM_KEYS[event.key]);
  else return;
  event.preventDefault();
});

wipe.addEventListener("input", draw);
byId("zoom-in", HTMLElement).addEventListener("click", () => stepZoom(1));
byId("zoom-out", HTMLElement).addEventListener("click", () => stepZoom(-1));
byId("zoom-fit", HTMLElement).addEventListener("click", fit);
new ResizeObserver(draw).observe(stage);
