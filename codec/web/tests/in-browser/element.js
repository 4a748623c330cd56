// <isthmus-img>, and the functions as a page calls them.
import assert from "node:assert/strict";
import { test } from "node:test";

export function elementTests(tab) {
  test("<isthmus-img> looks like an <img> under common CSS, and when it fails", async () => {
    const cases = [
      ["photo", 'width="451" height="300" style="max-width: 150px; height: auto"'],
      ["photo", 'style="max-width: 300px; max-height: 100px"'],
      ["photo", 'style="max-width: 120px; max-height: 300px"'],
      ["photo", 'style="height: 80px"'],
      ["photo", 'style="width: 80px; height: 80px; object-fit: cover"'],
      ["absent", 'srcset="screenshot.isth 1x, absent.isth 3x"'],
      ["turned", 'width="60"'],
      ["p3", ""],
      [
        "absent",
        'alt="A lost picture" width="160" height="60" style="display: block; clip-path: inset(3px)"',
      ],
    ];
    async function look(tag, convert) {
      const cell = ([name, rest]) => `<div style="float: left; width: 300px; height: 200px; line-height: 0">
        <${tag} src="${name}.isth" ${rest}></${tag}></div>`;
      await tab.show(
        "element.js",
        `<style>div > * { line-height: normal }</style>${convert(cases.map(cell).join(""))}`,
      );
      const boxes = await tab.run(async (selector) => {
        await settled(selector);
        await frame();
        return $$(selector).map(boxOf);
      }, tag);
      return { boxes, screenshot: await tab.browser.screenshot() };
    }
    const ours = await look("isthmus-img", (html) => html);
    const theirs = await look("img", (html) =>
      html.replace("turned.isth", "turned.jpg").replaceAll(".isth", ".png"),
    );
    assert.deepEqual(ours.boxes, theirs.boxes);
    await tab.assertAlike(ours.screenshot, theirs.screenshot);
  });

  test("<isthmus-img> fetches a picture and its model only when it comes near", async () => {
    const near = '<isthmus-img id="near" src="screenshot.isth" alt="A chart"></isthmus-img>';
    const far =
      '<p style="height: 9000px"></p><isthmus-img id="far" src="photo.isth?far" scale="2"></isthmus-img>';
    await tab.show("element.js", near + far);
    await tab.run(() => settled("#near"));
    assert.deepEqual(["?far", ".safetensors"].map(tab.asked), [0, 0]);
    const facts = await tab.run(async () => {
      $("#far").scrollIntoView();
      await settled("#far");
      return [$("#near").shadowRoot.firstChild.alt, $("#far").naturalWidth];
    });
    assert.deepEqual([...facts, tab.asked("?far")], ["A chart", 226, 1]);
  });

  test("coarse levels show at full size while the rest arrives", async () => {
    await tab.show("element.js", '<isthmus-img></isthmus-img><img src="photo.png">');
    const preview = await tab.run(async (half) => {
      const element = $("isthmus-img");
      element.src = `photo.isth?hold=${half}`;
      await new Promise((resolve) => element.addEventListener("preview", resolve));
      await until(() => pixelsOf(element.shadowRoot.firstChild));
      return [element.complete, ...boxOf(element).slice(2)];
    }, tab.read("photo.isth").length >> 1);
    assert.deepEqual(preview, [false, 451, 300]);
    tab.site.release();
    const isWhole = await tab.run(async () => {
      await settled("isthmus-img, img");
      return pixelsOf($("isthmus-img").shadowRoot.firstChild) === pixelsOf($("img"));
    });
    assert.ok(isWhole);
  });

  test("<isthmus-img> gives the cause for a bad or missing file, and shows the next", async () => {
    await tab.show("element.js", "<isthmus-img></isthmus-img>");
    const [png, absent, width] = await tab.run(async () => {
      const [element, results] = [$("isthmus-img"), []];
      for (const src of ["photo.png", "absent.isth", "small.isth"]) {
        element.src = src;
        results.push((await outcome(element)).message ?? element.naturalWidth);
      }
      return results;
    });
    assert.match(png, /not an Isthmus file/);
    assert.match(absent, /404/);
    assert.equal(width, 151);
  });

  test("decode gives a stored JPEG's pixels, upright", async () => {
    await tab.show("index.js", "");
    const size = await tab.run(async () => {
      const { decode } = await import(new URL("node_modules/isthmus/dist/index.js", location));
      const { width, height, data } = await decode(await (await fetch("turned.isth")).blob(), { scale: 2 });
      return [width, height, data.length];
    });
    assert.deepEqual(size, [150, 226, 150 * 226 * 4]);
  });
}
