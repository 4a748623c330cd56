// Takes the user's file, and starts the work afresh whenever it or an option changes.
import * as comparison from "./comparison.js";
import { originalOf, versionsOf } from "./compress.js";
import { byId } from "./dom.js";
import { askWhenNeeded } from "./key.js";
import { isPacked, opened } from "./open.js";
import * as options from "./options.js";
import * as result from "./result.js";
import * as viewer from "./viewer.js";

/** @import { Version } from "./version.js" */

const SETTLING_MILLISECONDS = 250; // for a slider that is still moving
const picker = byId("file", HTMLInputElement);

/** @type {{ file: File, original: Version | null } | null} A .isth file has no original. */
let chosen = null;
let forFile = new AbortController();
let forOptions = new AbortController();

/** Nothing on offer may belong to other options than the ones now chosen. */
function withdraw() {
  forOptions.abort();
  forOptions = new AbortController();
  result.clear();
}

function update(delay = 0) {
  withdraw();
  const { signal } = forOptions;
  if (chosen && !chosen.original) {
    comparison.show({ isthmus: opened(chosen.file, signal) });
    return;
  }
  // The menu works without the list, and the next update asks for it again.
  options.loadModels({ signal, report() {} }).catch(() => {});
  if (!chosen?.original) return;
  chosen.original.forgetFailure();
  const wanted = options.chosen();
  if (!wanted) {
    comparison.show({ original: chosen.original });
    return;
  }
  const versions = versionsOf(chosen.file, wanted, delay, signal);
  versions.isthmus.load();
  comparison.show({ original: chosen.original, ...versions });
}

/** @param {File | null | undefined} file */
async function choose(file) {
  if (!file) return;
  forFile.abort();
  forFile = new AbortController();
  const { signal } = forFile;
  chosen = null;
  withdraw();
  comparison.clear();
  viewer.fit();
  Object.assign(byId("name", HTMLElement), { textContent: file.name, title: file.name });
  // One that cannot be read, such as a folder, fails with a message when it is sent.
  const packed = await isPacked(file).catch(() => false);
  if (signal.aborted) return;
  chosen = { file, original: packed ? null : originalOf(file, signal) };
  update();
}

options.form.addEventListener("input", () => update(SETTLING_MILLISECONDS));
for (const id of ["choose", "empty"]) byId(id, HTMLElement).addEventListener("click", () => picker.click());
picker.addEventListener("change", () => {
  choose(picker.files?.[0]);
  picker.value = ""; // so that the same file can be chosen again
});
addEventListener("paste", (event) => choose(event.clipboardData?.files[0]));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  choose(event.dataTransfer?.files[0]);
});

askWhenNeeded(update);
update();
