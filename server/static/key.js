// The form that asks for the API key. It stays until the service has accepted one.
import { byId } from "./dom.js";
import { apiKey, call, isKeyRefused, wording } from "./service.js";

const form = byId("key-form", HTMLFormElement);
const field = byId("key", HTMLInputElement);
const problem = byId("key-problem", HTMLElement);

/** @param {() => void} carryOn Called whenever a key is accepted. */
export function askWhenNeeded(carryOn) {
  apiKey.addEventListener("needed", () => {
    form.hidden = false;
    field.focus();
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    apiKey.value = field.value.trim();
    explain("");
    try {
      await call("v1/models", { signal: new AbortController().signal, report() {} });
    } catch (error) {
      explain(isKeyRefused(error) ? "That key is wrong." : wording(error));
      field.select();
      return;
    }
    form.hidden = true;
    byId("choose", HTMLElement).focus();
    carryOn();
  });
}

/** @param {string} text */
function explain(text) {
  problem.textContent = text;
  field.ariaInvalid = String(Boolean(text));
}
