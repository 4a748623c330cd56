// The package as bundlers leave it.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { build, createServer } from "vite";

export function bundlerTests(tab) {
  test("Vite serves it, bundles it, and renders with it on a server", async (context) => {
    tab.write(
      "index.html",
      `<script type="module" src="./main.js"></script>
       <isthmus-img src="/small.isth"></isthmus-img><img src="/small.isth">`,
    );
    tab.write(
      "main.js",
      `import "isthmus/element";
       import "isthmus/img";
       import { decode } from "isthmus";
       if (globalThis.document) import("./probe.js");
       export const widthOf = async (bytes) => (await decode(bytes, { scale: 4 })).width;`,
    );
    const options = {
      root: tab.folder,
      base: "./",
      logLevel: "error",
      server: { host: "127.0.0.1", port: 0 },
      build: { assetsInlineLimit: 0 },
    };
    const vite = await (await createServer(options)).listen();
    context.after(() => vite.close());
    await build(options);
    for (const url of [vite.resolvedUrls.local[0], `${tab.site.url}dist/index.html`]) {
      await tab.visit(url);
      const widths = await tab.run(async () => {
        await settled("isthmus-img, img");
        return $$("isthmus-img, img").map((image) => image.naturalWidth);
      });
      assert.deepEqual(widths, [151, 151], url);
    }

    const bytes = tab.read("photo.isth");
    assert.equal(await (await vite.ssrLoadModule("/main.js")).widthOf(bytes), 113);
    const output = { entryFileNames: "main.mjs" };
    await build({ ...options, build: { ssr: "main.js", outDir: "server", rollupOptions: { output } } });
    const bundled = await import(pathToFileURL(join(tab.folder, "server/main.mjs")));
    assert.equal(await bundled.widthOf(bytes), 113);
  });

  test("it works where a bundler's URL objects hold only a path, as in Next.js", async () => {
    await tab.show("img.js", "");
    const width = await tab.run(async () => {
      window.URL = new Proxy(URL, {
        construct(Real, [url, base]) {
          const real = new Real(url, base);
          if (!`${base}`.includes("/dist/")) return real;
          return { origin: "", href: real.pathname, toString: () => real.pathname };
        },
      });
      const image = Object.assign(new Image(), { src: "small.isth" });
      await outcome(image);
      return image.naturalWidth;
    });
    assert.equal(width, 151);
  });
}
