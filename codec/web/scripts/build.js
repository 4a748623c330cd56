// Makes dist/: the WebAssembly, the shipped models and the scripts. `tsc` then adds the types.
import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { compile } from "./compile.js";
import { decoderOnly } from "./models.js";

const MODELS = "../../models/pretrained";
const BUNDLED = ["pako", "crc-32"];

/** Writes the models, and returns the module that src/shipped.d.ts describes. */
function shipModels() {
  const entries = readdirSync(MODELS)
    .filter((file) => file.endsWith(".safetensors"))
    .map((file) => {
      const { id, bytes } = decoderOnly(readFileSync(`${MODELS}/${file}`));
      writeFileSync(`dist/models/${file}`, bytes);
      // Bundlers copy a file only if they see its URL spelled out like this.
      const url = `() => new URL("./models/${file}", import.meta.url)`;
      return `["${id}", { name: "${file.replace(".safetensors", "")}", url: ${url} }]`;
    });
  return `export const shipped = new Map([${entries}]);`;
}

function licences() {
  const texts = BUNDLED.map((name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`)}`);
  return [`isthmus\n\n${readFileSync("../../LICENSE")}`, ...texts].join(`\n${"-".repeat(80)}\n`);
}

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const decoding = await compile("bindings/web/module.c", ["-mexec-model=reactor"]);
const restoring = await compile("bindings/web/module.c", ["-mexec-model=reactor"], ["-DWITH_RESTORE"]);
rmSync("dist", { recursive: true, force: true });
mkdirSync("dist/models", { recursive: true });
writeFileSync("dist/isthmus.wasm", decoding);
writeFileSync("dist/restore.wasm", restoring);
writeFileSync("dist/LICENSES.txt", licences());
copyFileSync("../../NOTICE", "dist/NOTICE.txt");

const contents = shipModels();
/** @type {import("esbuild").BuildOptions} */
const options = {
  bundle: true,
  format: "esm",
  target: "es2022",
  minify: true,
  outdir: "dist",
  define: { ONLY_IN_PAGES: "false" },
  plugins: [
    {
      name: "shipped",
      setup(plugin) {
        plugin.onResolve({ filter: /^\.\/shipped\.js$/ }, ({ path }) => ({ path, namespace: "shipped" }));
        plugin.onLoad({ filter: /./, namespace: "shipped" }, () => ({ contents }));
      },
    },
  ],
};
await build({ ...options, entryPoints: ["src/index.ts", "src/element.ts"], splitting: true });
// Whole, since pictures look broken until it has run, and each import would cost a round trip.
await build({ ...options, entryPoints: ["src/img.ts"], define: { ONLY_IN_PAGES: "true" } });
await build({ ...options, entryPoints: ["src/worker.ts"] }); // whole, since bundlers copy it as it is
