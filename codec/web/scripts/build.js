// Makes dist/: the WebAssembly, the shipped models and the scripts. `tsc` then adds the types.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { compile } from "./compile.js";

const MODELS = "../../models/pretrained";
const BUNDLED = ["pako", "crc-32"];

/** Copies the models, and returns the module that src/shipped.d.ts describes. */
function shipModels() {
  const entries = readdirSync(MODELS)
    .filter((file) => file.endsWith(".safetensors"))
    .map((file) => {
      const bytes = readFileSync(`${MODELS}/${file}`);
      writeFileSync(`dist/models/${file}`, bytes);
      const header = JSON.parse(bytes.toString("utf8", 8, 8 + bytes.readUInt32LE(0)));
      const { id } = JSON.parse(header.__metadata__["isthmus-model"]);
      // Bundlers copy a file only if they see its URL spelled out like this.
      const url = `() => new URL("./models/${file}", import.meta.url)`;
      return `["${id}", { name: "${file.replace(".safetensors", "")}", url: ${url} }]`;
    });
  return `export const shipped = new Map([${entries}]);`;
}

function licences() {
  const texts = BUNDLED.map((name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`)}`);
  const libc = "isthmus.wasm holds parts of wasi-libc (Apache-2.0 or MIT; dlmalloc is CC0, and musl is MIT).";
  return [`isthmus\n\n${readFileSync("../../LICENSE")}`, ...texts, libc].join(`\n${"-".repeat(80)}\n`);
}

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const module = await compile("bindings/web/module.c", ["-mexec-model=reactor"]);
rmSync("dist", { recursive: true, force: true });
mkdirSync("dist/models", { recursive: true });
writeFileSync("dist/isthmus.wasm", module);
writeFileSync("dist/LICENSES.txt", licences());

const contents = shipModels();
/** @type {import("esbuild").BuildOptions} */
const options = {
  bundle: true,
  format: "esm",
  target: "es2022",
  minify: true,
  outdir: "dist",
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
await build({ ...options, entryPoints: ["src/worker.ts"] }); // whole, since bundlers copy it as it is
