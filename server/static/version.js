import { wording } from "./service.js";

/** @import { Task } from "./service.js" */

/** One version of the picture, such as its AVIF. It is made when first wanted, and emits "change". */
export class Version extends EventTarget {
  /** @type {Blob | null} What the browser is to show. */
  picture = null;
  /** @type {number | null} Bytes in the file. */
  size = null;
  setting = "";
  /** What must be known to judge it fairly, or why it is not there. */
  remark = "";
  /** @type {unknown} What stopped it, if anything did. */
  error = null;
  /** @type {{ doing: string, share: number | undefined, since: number } | null} */
  progress = null;
  /** @type {Promise<void> | undefined} */
  #made;
  #make;
  #signal;

  /**
   * @param {AbortSignal} signal
   * @param {(version: Version, task: Task) => Promise<void>} make Fills in the fields.
   */
  constructor(signal, make) {
    super();
    this.#signal = signal;
    this.#make = make;
  }

  /** Never rejects: a failure becomes the remark. */
  load() {
    this.#made ??= this.#load();
    return this.#made;
  }

  /** Lets `load` try again, if it gave no picture. */
  forgetFailure() {
    if (this.picture || this.progress) return;
    this.#made = undefined;
    this.remark = "";
    this.error = null;
  }

  async #load() {
    const since = performance.now();
    /** @type {Task["report"]} */
    const report = (doing, share) => {
      this.progress = { doing, share, since };
      this.dispatchEvent(new Event("change"));
    };
    try {
      await this.#make(this, { signal: this.#signal, report });
    } catch (error) {
      if (!this.#signal.aborted) Object.assign(this, { error, remark: `Not shown. ${wording(error)}` });
    }
    this.progress = null;
    this.dispatchEvent(new Event("change"));
  }
}
