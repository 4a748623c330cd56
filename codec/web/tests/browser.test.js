// BROWSER is the path of Chromium or of Firefox.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";
import { build, createServer } from "vite";
import { makeFolder, serve } from "./site.js";

const executablePath = process.env.BROWSER ?? "/usr/bin/chromium";
const isFirefox = /firefox/i.test(executablePath);
const browser = await puppeteer.launch({
  executablePath,
  browser: isFirefox ? "firefox" : "chrome",
  args: isFirefox ? [] : ["--no-sandbox", "--disable-gpu", "--disable-quic"],
});
after(() => browser.close());

const folder = makeFolder();
const site = await serve(folder);
const write = (name, text) => writeFileSync(join(folder, name), text);
const DIST = "/node_modules/isthmus/dist";

async function visit(context, url) {
  const page = await browser.newPage();
  context.after(() => page.close());
  site.asked.length = 0;
  await page.goto(url);
  return page;
}

function show(context, body) {
  const style = "<style>body > * { display: block; width: fit-content }</style>";
  write(
    "page.html",
    `<!doctype html>${style}<script type="module" src="${DIST}/element.js"></script>${body}`,
  );
  return visit(context, `${site.url}page.html`);
}

const settled = (page, selector) =>
  page.waitForFunction((chosen) => document.querySelector(chosen).complete, {}, selector);

/** A PNG of what the element shows. */
async function look(page, selector) {
  await page.$eval(selector, (element) => element.scrollIntoView());
  await settled(page, selector);
  return Buffer.from(await (await page.$(selector)).screenshot());
}

test("a static page shows a photograph, a screenshot, a stored JPEG and P3 as <img> does", async (context) => {
  const twins = ["photo.png", "screenshot.png", "turned.jpg", "p3.png", "untagged.png"];
  const names = twins.map((twin) => twin.split(".")[0]);
  const tags = names.map(
    (name, index) => `<isthmus-img id="${name}" src="${name}.isth"></isthmus-img><img src="${twins[index]}">`,
  );
  const page = await show(context, tags.join(""));
  for (const name of names)
    assert.ok((await look(page, `#${name}`)).equals(await look(page, `#${name} + img`)), name);
  assert.ok(!(await look(page, "#p3")).equals(await look(page, "#untagged")));
  assert.equal(await page.evaluate(() => crossOriginIsolated), false);
});

test("a picture and its model are fetched only when it comes near, and a worker decodes it", async (context) => {
  const near = '<isthmus-img id="near" src="screenshot.isth" alt="A chart"></isthmus-img>';
  const far = '<p style="height: 9000px"></p><isthmus-img id="far" src="photo.isth"></isthmus-img>';
  const page = await show(context, near + far);
  const fetched = (suffix) => site.asked.filter((path) => path.endsWith(suffix)).length;
  await settled(page, "#near");
  assert.deepEqual([fetched("photo.isth"), fetched(".safetensors")], [0, 0]);
  assert.equal(await page.$eval("#near", (element) => element.shadowRoot.firstChild.alt), "A chart");
  await look(page, "#far");
  assert.deepEqual([fetched("photo.isth"), fetched(".safetensors")], [1, 1]);
  assert.ok(fetched("worker.js") && !site.asked.some((path) => path.includes("jobs-")));
});

test("coarse levels show at full size while the rest arrives", async (context) => {
  const half = readFileSync(join(folder, "photo.isth")).length >> 1;
  const page = await show(context, "<isthmus-img></isthmus-img><img src='photo.png'>");
  const preview = await page.$eval(
    "isthmus-img",
    (element, src) =>
      new Promise((resolve) => {
        element.addEventListener("preview", () => resolve([element.complete, element.offsetWidth]));
        element.src = src;
      }),
    `photo.isth?hold=${half}`,
  );
  assert.deepEqual(preview, [false, 451]);
  site.release();
  assert.ok((await look(page, "isthmus-img")).equals(await look(page, "img")));
});

test("a bad or missing file gives its cause, and the next one shows", async (context) => {
  const page = await show(context, "<isthmus-img></isthmus-img>");
  const outcome = (source) =>
    page.$eval(
      "isthmus-img",
      (element, src) =>
        new Promise((resolve) => {
          element.onerror = ({ message }) => resolve(message);
          element.onload = () => resolve(element.naturalWidth);
          element.src = src;
        }),
      source,
    );
  assert.match(await outcome("photo.png"), /not an Isthmus file/);
  assert.match(await outcome("absent.isth"), /404/);
  assert.equal(await outcome("photo.isth"), 451);
});

test("decode gives a stored JPEG's pixels, upright", async (context) => {
  const page = await show(context, "");
  const size = await page.evaluate(
    async (url) => {
      const { decode } = await import(url);
      const { width, height, data } = await decode(await (await fetch("turned.isth")).blob(), { scale: 2 });
      return [width, height, data.length];
    },
    `${site.url}${DIST.slice(1)}/index.js`,
  );
  assert.deepEqual(size, [150, 226, 150 * 226 * 4]);
});

test("Vite serves it, bundles it, and renders with it on a server", async (context) => {
  write(
    "index.html",
    '<script type="module" src="./main.js"></script><isthmus-img src="/photo.isth"></isthmus-img>',
  );
  write(
    "main.js",
    `import "isthmus/element";
     import { decode } from "isthmus";
     export const widthOf = async (bytes) => (await decode(bytes, { scale: 4 })).width;`,
  );
  const options = { root: folder, base: "./", logLevel: "error", server: { host: "127.0.0.1", port: 0 } };
  const bytes = readFileSync(join(folder, "photo.isth"));
  const vite = await (await createServer(options)).listen();
  context.after(() => vite.close());
  await build(options);
  for (const url of [vite.resolvedUrls.local[0], `${site.url}dist/index.html`]) {
    const page = await visit(context, url);
    await settled(page, "isthmus-img");
    assert.equal(await page.$eval("isthmus-img", (element) => element.naturalWidth), 451, url);
  }

  assert.equal(await (await vite.ssrLoadModule("/main.js")).widthOf(bytes), 113);
  const output = { entryFileNames: "main.mjs" };
  await build({ ...options, build: { ssr: "main.js", outDir: "server", rollupOptions: { output } } });
  assert.equal(await (await import(pathToFileURL(join(folder, "server/main.mjs")))).widthOf(bytes), 113);
});
