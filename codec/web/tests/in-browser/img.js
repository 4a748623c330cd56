// img.js, on plain <img> tags.
import assert from "node:assert/strict";
import { test } from "node:test";

const SPACE = '<div style="height: 9000px"></div>';
const SCRIPT = "/node_modules/isthmus/dist/img.js";

/** The same page, as it would be without Isthmus. */
function withPngs(html) {
  return html
    .replace(/<script type="module".*/, "")
    .replaceAll("turned.isth", "turned.jpg")
    .replace(/(\.png)?\.isth/g, ".png");
}

export function imgTests(tab) {
  test("a page of .isth files looks and loads like the same page of PNGs", async () => {
    async function observe(html) {
      await tab.open(html);
      const facts = await tab.run(async () => {
        await settled("img:not(#far)");
        const name = (url) => url.replace(/\.(isth|png|jpg)/g, "");
        return $$("img").map((image) => {
          const { id, src, complete, naturalWidth } = image;
          const isShown = complete && naturalWidth > 0;
          return [id, name(src), boxOf(image), complete, isShown && [naturalWidth, pixelsOf(image)]];
        });
      });
      const look = await tab.browser.screenshot();
      const early = [tab.asked("?far"), tab.asked("?unused")];
      const far = await tab.run(async () => {
        $("#far").scrollIntoView();
        await settled("#far");
        return [pixelsOf($("#far")), heard.filter((event) => event.endsWith("far"))];
      });
      return { look, facts: { facts, early, far, farFetches: tab.asked("?far") } };
    }
    const html = tab.read("gallery.html").toString();
    const [ours, theirs] = [await observe(html), await observe(withPngs(html))];
    assert.deepEqual(ours.facts, theirs.facts);
    assert.deepEqual(ours.facts.early, [0, 0]);
    await tab.assertAlike(ours.look, theirs.look);
  });

  test("a gallery does not move as the script and the pictures arrive", async () => {
    const tags = ["A cat", ""]
      .map((alt) => `<img src="small.isth" alt="${alt}" width="151" height="100">`)
      .join("");
    // As the guide says, WebKit may draw a frame in which a picture of `height: auto` is still square.
    const height = tab.name === "webkit" ? "79px" : "auto";
    await tab.open(
      `<!doctype html><script src="probe.js"></script>
       <script type="module" blocking="render" src="${SCRIPT}?hold=1"></script>
       <style>p img { max-width: 120px; height: ${height} }</style>
       <div>${tags}</div><p>${tags.replace('alt=""', 'alt="Another"')}</p><hr>
       <script>
         window.layouts = new Set();
         requestAnimationFrame(function record() {
           layouts.add(JSON.stringify($$("img, hr").map(boxOf)));
           requestAnimationFrame(record);
         });
       </script>`,
    );
    await tab.run(() => until(() => $("hr") && $$("img").every((image) => image.complete)));
    tab.site.release();
    const layouts = await tab.run(async () => {
      await settled("img");
      await frame();
      return [...layouts];
    });
    assert.equal(layouts.length, 1, layouts.join("\n"));
    assert.deepEqual(
      JSON.parse(layouts[0]).map(([, , , height]) => height),
      [100, 100, 79, 79, 2],
    );
  });

  test("each file is fetched once, however many tags show it", async () => {
    await tab.show(
      "img.js",
      `<img src="small.isth?eager">${SPACE}<img src="small.isth?lazy" loading="lazy">`,
    );
    const urls = await tab.run(async () => {
      $("[loading]").scrollIntoView();
      for (const image of [new Image(), new Image()])
        document.body.appendChild(image).src = "small.isth?added";
      await settled("img");
      return new Set($$("img").map((image) => image.currentSrc)).size;
    });
    assert.equal(urls, 3);
    assert.deepEqual(["?lazy", "?added"].map(tab.asked), [1, 1]);
    // The browser fetched this one itself. Under its driver, WebKit has no cache in which to leave it.
    assert.equal(tab.asked("?eager"), tab.name === "webkit" ? 2 : 1);
  });

  test("a lossless picture fetches no lossy model, and a worker decodes it", async () => {
    await tab.show("img.js", '<img src="exact.isth"><img src="screenshot.isth">');
    const fetched = await tab.run(async () => {
      await settled("img");
      return performance.getEntriesByType("resource").map(({ name }) => name.split("/").pop());
    });
    assert.deepEqual(
      fetched.filter((name) => /safetensors|^jobs-|^restore/.test(name)),
      ["lossless-1.safetensors"],
    );
  });

  test("Save and Open find a picture at the image's address, long after it has loaded", async () => {
    await tab.show("img.js", '<img src="small.isth"><img src="small.png">');
    const [type, isSame] = await tab.run(async () => {
      await settled("img");
      const [ours, theirs] = $$("img");
      const saved = await (await fetch(ours.currentSrc)).blob();
      return [
        saved.type,
        pixelsOf(await createImageBitmap(saved)) === pixelsOf(await createImageBitmap(theirs)),
      ];
    });
    assert.deepEqual([type, isSame], ["image/png", true]);
  });

  for (const [script, name] of [
    ["img.js", "img"],
    ["element.js", "isthmus-img"],
  ])
    test(`printing an article of 20 lazy <${name}> pictures loads them all`, async (context) => {
      const tag = (_, index) =>
        `<p style="height: 700px"><${name} src="tile-${index}.isth" loading="lazy" width="30" height="30"></${name}>`;
      const print = async () => `${await tab.browser.print()}`.match(/\/Subtype \/Image/g).length;
      await tab.show(script, Array.from({ length: 20 }, tag).join(""));
      await tab.run(() => settled("p:first-child > *"));
      assert.equal(tab.asked("tile-19"), 0);
      // Only Chromium's driver can print. How many pictures are ready in time depends on the machine's load.
      if (tab.name === "chromium") context.diagnostic(`the first print had ${await print()} of 20`);
      else await tab.run(() => dispatchEvent(new Event("beforeprint")));
      const shown = await tab.run(async () => {
        await settled("p > *");
        return $$("p > *").filter((image) => image.naturalWidth).length;
      });
      assert.equal(shown, 20);
      if (tab.name === "chromium") assert.equal(await print(), 20);
    });

  test("a carousel keeps each slide until the next is ready, and hears one load for each", async () => {
    await tab.show("img.js", '<img id="slide" src="small.isth" loading="lazy">');
    const seen = await tab.run(async () => {
      await settled("img");
      const slide = $("#slide");
      const [shown, loaded] = [new Set(), []];
      heard.length = 0;
      for (const change of [
        () => Object.assign(slide, { src: "photo.isth?next" }),
        () => slide.setAttribute("src", "screenshot.isth?next"),
        () => slide.setAttribute("srcset", "photo.isth?set 1x, small.isth?set 2x"),
        () => Object.assign(slide, { srcset: "", src: "untagged.png" }),
        () => Object.assign(slide, { src: "small.isth" }),
      ]) {
        const count = heard.length;
        change();
        while (heard.length === count) {
          await frame();
          shown.add(`${slide.clientWidth}`);
        }
        loaded.push(slide.naturalWidth);
      }
      return { shown: [...shown].sort(), loaded, heard };
    });
    assert.deepEqual(seen, {
      shown: ["151", "276", "451", "90"],
      loaded: [451, 276, 451, 90, 151],
      heard: Array(5).fill("load slide"),
    });
  });

  test("srcset and <picture> follow the window's size", async () => {
    tab.write(
      "responsive.html",
      `<!doctype html><script type="module" src="${SCRIPT}"></script>
       <img srcset="small.isth 151w, photo.isth 451w" sizes="100vw">
       <picture><source media="(min-width: 300px)" srcset="photo.isth"><img src="small.isth"></picture>`,
    );
    await tab.show(
      "img.js",
      '<img src="small.png"><img src="photo.png"><iframe width="150" src="responsive.html"></iframe>',
    );
    const matches = await tab.run(async () => {
      await settled("img");
      const [small, large] = $$("img").map(pixelsOf);
      const images = [...$("iframe").contentDocument.images];
      await Promise.all(images.map((image) => image.decode()));
      const narrow = images.map((image) => pixelsOf(image) === small);
      $("iframe").width = 450;
      await Promise.all(images.map(outcome));
      return [...narrow, ...images.map((image) => pixelsOf(image) === large)];
    });
    assert.deepEqual(matches, [true, true, true, true]);
  });

  test("a lazy <picture> takes a source of Isthmus's type, and falls back if that fails", async () => {
    const picture = (name) =>
      `<picture><source type="image/x-isthmus" srcset="${name}.isth"><img src="untagged.png?${name}" loading="lazy"></picture>`;
    await tab.show("img.js", SPACE + picture("small") + picture("damaged"));
    const widths = await tab.run(async () => {
      $("img").scrollIntoView();
      await Promise.all($$("img").map(outcome));
      return $$("img").map((image) => image.naturalWidth);
    });
    assert.deepEqual([...widths, tab.asked("?small")], [151, 90, 0]);
  });

  test("what is on screen is decoded first", async () => {
    const tag = (index) => `<img id="n${index}" src="small.isth?order=${index}" width="151" height="100">`;
    await tab.show("img.js", "");
    const order = await tab.run(
      async (html) => {
        Object.defineProperty(navigator, "hardwareConcurrency", { value: 1 });
        // The model is held back until every picture is waiting for it.
        const { fetch } = window;
        const areSized = until(() => $$("img").length && $$("img").every((image) => image.srcset));
        window.fetch = async (url, options) => {
          if (`${url}`.endsWith(".safetensors"))
            await areSized.then(() => until(() => $$("img").every((image) => image.naturalHeight === 100)));
          return fetch(url, options);
        };
        document.body.innerHTML = html.replaceAll(' height="100"', "");
        $("#n7").scrollIntoView();
        await until(() => heard.length === 8);
        return heard;
      },
      [0, 1, 2, 3, 4, 5].map(tag).join("") + SPACE + tag(6) + tag(7) + SPACE,
    );
    assert.deepEqual(order.slice(0, 2).sort(), ["load n6", "load n7"]);
  });

  test("pictures that scripts add are shown, and fire no error", async () => {
    await tab.show("img.js", "<late-card></late-card>");
    const [widths, events] = await tab.run(async () => {
      const preloaded = new Image();
      preloaded.src = "small.isth?preloaded";
      const events = [(await outcome(preloaded)).type];

      document.body.insertAdjacentHTML("beforeend", '<p><img id="markup" src="small.isth?markup"></p>');
      await $("#markup").decode();
      const clone = document.body.appendChild($("p").cloneNode(true)).firstChild;
      clone.id = "";
      clone.setAttribute("src", "screenshot.isth");

      customElements.define(
        "late-card",
        class extends HTMLElement {
          root = Object.assign(this.attachShadow({ mode: "open" }), {
            innerHTML: '<img src="small.isth?shadow">',
          });
        },
      );
      const images = [preloaded, $("#markup"), clone, $("late-card").root.firstChild];
      await Promise.all(images.map((image) => image.decode()));
      await until(() => heard.length);
      return [images.map((image) => image.naturalWidth), [...events, ...heard]];
    });
    assert.deepEqual(widths, [151, 151, 276, 151]);
    assert.deepEqual(events, ["load", "load markup"]);
  });

  test("a failure fires one error and logs its cause, and the next picture shows", async () => {
    await tab.show("img.js", '<img id="it">');
    const [events, log] = await tab.run(async () => {
      const log = [];
      console.error = (message) => log.push(message);
      for (const name of ["absent", "damaged", "small"]) {
        $("#it").src = `${name}.isth`;
        await outcome($("#it"));
      }
      await frame();
      return [heard, log];
    });
    assert.deepEqual(events, ["error it", "error it", "load it"]);
    assert.match(log.join("\n"), /^.*absent.isth.*404\n.*damaged.isth.*cut short.*$/);
  });

  test("the package and the pictures may be on another origin, under the guide's policy", async () => {
    const other = tab.site.url.replace("127.0.0.1", "localhost");
    const policy = `default-src 'none'; script-src 'self' ${other} 'wasm-unsafe-eval'; worker-src blob: ${other};
                    connect-src ${other}; img-src ${other} blob:`;
    await tab.open(
      `<!doctype html><script src="probe.js"></script><meta http-equiv="Content-Security-Policy" content="${policy}">
       <script type="module" src="${other}${SCRIPT.slice(1)}"></script>
       <img src="${other}small.isth?cors" crossorigin><img src="${other}small.isth">`,
    );
    const widths = await tab.run(async () => {
      await settled("img");
      return $$("img").map((image) => image.naturalWidth);
    });
    assert.deepEqual(widths, [151, 0]);
  });
}
