// The form of /v1/compress's options. Its controls have their names, and a disabled one is not sent.
// A control's data-modes lists the modes that it goes with, so a new flag needs only its line of HTML.
import { byId } from "./dom.js";
import { call } from "./service.js";

/** @import { Task } from "./service.js" */

/** @type {Record<string, string[]>} The kinds of model that each mode can use. */
const TUNES = { lossy: ["perceptual", "psnr"], bounded: ["lossless"], lossless: ["lossless", "jpeg"] };

export const form = byId("options", HTMLFormElement);
const quality = byId("quality", HTMLInputElement);
const maxError = byId("max-error", HTMLInputElement);
const model = byId("model", HTMLSelectElement);
const more = byId("more", HTMLDetailsElement);

/** @type {{ name: string, tune: string }[]} */
let models = [];

/** @param {Task} task */
export async function loadModels(task) {
  if (models.length) return;
  models = JSON.parse(await (await call("v1/models", task)).body.text());
  reconcile();
}

/** @returns {Record<string, string> | null} Null while a field is wrong, which the form itself points out. */
export function chosen() {
  if (!maxError.disabled && !maxError.validity.valid) return null;
  const given = [...new FormData(form)].filter(([, value]) => value);
  return Object.fromEntries(given.map(([name, value]) => [name, String(value)]));
}

function currentMode() {
  if (byId("reversible", HTMLInputElement).checked) return "reversible";
  if (byId("lossless", HTMLInputElement).checked) return "lossless";
  return maxError.value === "" ? "lossy" : "bounded";
}

/** Leaves on offer only what goes with the rest. */
function reconcile() {
  const mode = currentMode();
  for (const control of form.querySelectorAll("[data-modes]")) {
    control.toggleAttribute("disabled", !control.getAttribute("data-modes")?.split(" ").includes(mode));
  }
  byId("quality-value", HTMLOutputElement).value = quality.disabled ? "" : quality.value;
  offerModels(TUNES[mode] ?? []);

  const options = chosen();
  maxError.ariaInvalid = String(!options);
  byId("max-error-problem", HTMLElement).hidden = Boolean(options);
  if (!options) more.open = true;
  // An option that is folded away must not act unseen.
  const folded = Object.keys(options ?? {}).filter((name) => more.querySelector(`[name="${name}"]`));
  byId("more-count", HTMLElement).textContent = folded.length ? `(${folded.length} in use)` : "";
}

/** @param {string[]} tunes */
function offerModels(tunes) {
  if (byId("coding", HTMLSelectElement).value === "graphics") model.disabled = true;
  const { value } = model;
  const offered = models.filter(({ tune }) => tunes.includes(tune));
  model.replaceChildren(
    new Option("auto", ""),
    ...offered.map(({ name }) => new Option(name, name, false, name === value)),
  );
}

form.addEventListener("input", reconcile);
form.addEventListener("submit", (event) => event.preventDefault());
reconcile();
