// Runs the page tests in each browser in turn, on one site.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe } from "node:test";
import { BROWSERS, launch } from "./browsers.js";
import { bundlerTests } from "./in-browser/bundlers.js";
import { elementTests } from "./in-browser/element.js";
import { imgTests } from "./in-browser/img.js";
import { makeFolder, serve } from "./site.js";

const folder = makeFolder();
const site = await serve(folder);
let pages = 0;

class Tab {
  folder = folder;
  site = site;
  browser;

  constructor(name) {
    this.name = name;
  }

  read(name) {
    return readFileSync(join(folder, name));
  }

  write(name, text) {
    writeFileSync(join(folder, name), text);
  }

  /** Opens a page of this text, and waits for its first script. */
  async open(html) {
    const name = `page-${++pages}.html`;
    this.write(name, html);
    site.release();
    site.asked.length = 0;
    await this.visit(site.url + name);
  }

  async visit(url) {
    await this.browser.open(url);
    await this.run(async () => {
      while (!window.until) await new Promise((resolve) => setTimeout(resolve, 20));
    });
  }

  /** Opens a page with one of the package's scripts, and waits for that. */
  async show(script, body) {
    const module = `<script type="module" src="node_modules/isthmus/dist/${script}"></script>`;
    await this.open(`<!doctype html><script src="probe.js"></script>${module}<body>${body}`);
    await this.run(() => until(() => performance.getEntriesByType("navigation")[0].domContentLoadedEventEnd));
  }

  /** Calls a function in the page, where those of pages/probe.js are at hand. */
  run(work, ...values) {
    return this.browser.run(`(${work})(...${JSON.stringify(values)})`);
  }

  /** Of two screenshots, in blocks of 4 by 4: a busy browser may shrink a picture with a cheaper filter. */
  async assertAlike(...screenshots) {
    const difference = await this.run(async (screenshots) => {
      const [first, second] = await Promise.all(screenshots.map(blockMeansOf));
      return first.reduce((most, sample, index) => Math.max(most, Math.abs(sample - second[index])), 0);
    }, screenshots);
    assert.ok(difference <= 8, `the screenshots differ by ${difference} levels`);
  }

  /** How often the site has been asked, since the page opened, for a URL with this in it. */
  asked = (part) => site.asked.filter((url) => url.includes(part)).length;
}

for (const name of BROWSERS)
  describe(name, () => {
    const tab = new Tab(name);
    before(async () => {
      tab.browser = await launch[name]();
    });
    after(() => tab.browser?.close());
    imgTests(tab);
    elementTests(tab);
    if (name === BROWSERS[0]) bundlerTests(tab);
  });
