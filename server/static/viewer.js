// The stage: two pictures under one zoom and pan, with a wipe between them.
const [stage, tools, before, after, wipe, divider] =
  ["stage", "tools", "before", "after", "wipe", "divider"].map((id) => document.getElementById(id));

const MAX_ZOOM = 16;
const PAN_KEYS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ZOOM_KEYS = { "+": 1, "=": 1, "-": -1 };

// x and y are the offset of the picture's centre from the stage's, in CSS pixels.
const view = { zoom: 1, x: 0, y: 0, fitted: true };

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const fitZoom = () =>
  Math.min(stage.clientWidth / after.naturalWidth, stage.clientHeight / after.naturalHeight, MAX_ZOOM);

function draw() {
  if (stage.hidden || !after.naturalWidth) return;
  if (view.fitted) view.zoom = fitZoom();
  const [width, height] = [after.naturalWidth * view.zoom, after.naturalHeight * view.zoom];
  const slack = (picture, frame) => Math.max(0, (picture - frame) / 2);
  const [slackX, slackY] = [slack(width, stage.clientWidth), slack(height, stage.clientHeight)];
  view.x = clamp(view.x, -slackX, slackX);
  view.y = clamp(view.y, -slackY, slackY);
  // Whole pixels, or the browser would blur both pictures even at 100%.
  const left = Math.round((stage.clientWidth - width) / 2 + view.x);
  const top = Math.round((stage.clientHeight - height) / 2 + view.y);
  for (const [name, value] of Object.entries({ width, height, left, top })) {
    stage.style.setProperty(`--${name}`, `${value}px`);
  }
  stage.style.setProperty("--wipe", `${wipe.value}%`);
  stage.classList.toggle("magnified", view.zoom >= 2);
  document.getElementById("zoom").value = `${Math.round(view.zoom * 100)}%`;
}

/** Keeps the point (x, y), measured from the stage's centre, still. */
function zoomTo(wanted, x = 0, y = 0) {
  const zoom = clamp(wanted, Math.min(fitZoom(), 1), MAX_ZOOM);
  const growth = zoom / view.zoom;
  Object.assign(view, { zoom, x: x + (view.x - x) * growth, y: y + (view.y - y) * growth, fitted: false });
  draw();
}

/** To the next power of two, so that 100% is always a stop. */
function stepZoom(direction) {
  zoomTo(2 ** (direction * (Math.floor(direction * Math.log2(view.zoom)) + 1)));
}

function pan(x, y) {
  view.x += x;
  view.y += y;
  draw();
}

function fit() {
  view.fitted = true;
  draw();
}

async function load(image, blob) {
  const old = image.src;
  image.src = URL.createObjectURL(blob);
  URL.revokeObjectURL(old);
  await image.decode();
}

/** Rejects if this browser cannot show the file. */
export const setOriginal = (blob) => load(before, blob);

export async function show(decoded, { paired }) {
  await load(after, decoded);
  setVisible(true);
  for (const part of document.querySelectorAll(".paired")) part.hidden = !paired;
  draw();
}

export function clear() {
  setVisible(false);
  view.fitted = true;
}

function setVisible(visible) {
  stage.hidden = tools.hidden = !visible;
  document.getElementById("empty").hidden = visible;
}

stage.addEventListener("pointerdown", (down) => {
  if (!down.isPrimary || down.button) return;
  let last = down;
  stage.setPointerCapture(down.pointerId);
  stage.onpointermove = (move) => {
    if (!move.isPrimary) return;
    if (down.target === divider) {
      wipe.value = (100 * (move.clientX - stage.getBoundingClientRect().left)) / stage.clientWidth;
      draw();
    } else {
      pan(move.clientX - last.clientX, move.clientY - last.clientY);
    }
    last = move;
  };
});
stage.addEventListener("lostpointercapture", () => (stage.onpointermove = null));

stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  const box = stage.getBoundingClientRect();
  const [x, y] = [event.clientX - box.left - box.width / 2, event.clientY - box.top - box.height / 2];
  zoomTo(view.zoom * 2 ** clamp(-event.deltaY / 300, -1, 1), x, y);
}, { passive: false });

stage.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key in PAN_KEYS) pan(...PAN_KEYS[event.key].map((sign) => sign * 48));
  else if (event.key in ZOOM_KEYS) stepZoom(ZOOM_KEYS[event.key]);
  else return;
  event.preventDefault();
});

wipe.addEventListener("input", draw);
document.getElementById("zoom-in").addEventListener("click", () => stepZoom(1));
document.getElementById("zoom-out").addEventListener("click", () => stepZoom(-1));
document.getElementById("zoom-fit").addEventListener("click", fit);
new ResizeObserver(draw).observe(stage);
