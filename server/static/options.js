// The form of /v1/compress's options. Its controls have their names, and a disabled one is not sent.
import { byId } from "./dom.js";
import { call } from "./service.js";

/** @import { Task } from "./service.js" */

export const form = byId("options", HTMLFormElement);
const quality = byId("quality", HTMLInputElement);
const lossless = byId("lossless", HTMLInputElement);
const maxError = byId("max-error", HTMLInputElement);
const model = byId("model", HTMLSelectElement);

/** @type {{ name: string, tune: string }[]} */
let models = [];

/** @param {Task} task */
export async function loadModels(task) {
  if (models.length) return;
  models = JSON.parse(await (await call("v1/models", task)).body.text());
  reconcile();
}

/** @returns {Record<string, string>} */
export function chosen() {
  const given = [...new FormData(form)].filter(([, value]) => value);
  return Object.fromEntries(given.map(([name, value]) => [name, String(value)]));
}

/** Leaves on offer only what goes with the rest. */
function reconcile() {
  maxError.disabled = lossless.checked;
  quality.disabled = lossless.checked || maxError.value !== "";
  byId("quality-value", HTMLOutputElement).value = quality.disabled ? "" : quality.value;
  model.disabled = byId("coding", HTMLSelectElement).value === "graphics";
  const tunes = quality.disabled
    ? ["lossless", ...(lossless.checked ? ["jpeg"] : [])]
    : ["perceptual", "psnr"];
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
