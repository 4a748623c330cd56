// Compiles C to WebAssembly with the Clang that npm installs, which sees only the files that it is handed.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { commands } from "@yowasp/clang";

const CORE = new URL("../../core/", import.meta.url);
const OBJECTS = new URL("../build/", import.meta.url);

const TARGET = ["-msimd128", "-mbulk-memory"];
const WARNINGS = "-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wno-unused-parameter".split(" ");
const STRICT = process.env.ISTHMUS_WERROR === "1" ? ["-Werror"] : [];
const COMPILING = [...TARGET, ...WARNINGS, ...STRICT, "-std=c11", "-O2", "-Iinclude", "-Isrc"];
const LINKING = ["-Wl,--stack-first,-z,stack-size=1048576,--strip-all"];

/**
 * The paths from codec/core of the files in one of its folders.
 * @param {string} folder
 * @param {string} suffix
 */
function filesIn(folder, suffix) {
  return readdirSync(new URL(folder, CORE), { recursive: true, encoding: "utf8" })
    .map((name) => `${folder}/${name.replaceAll("\\", "/")}`)
    .filter((path) => path.endsWith(suffix))
    .sort();
}

/** @param {string[]} paths */
function treeOf(paths) {
  /** @type {any} */
  const tree = {};
  for (const path of paths) {
    const names = path.split("/");
    let folder = tree;
    for (const name of names.slice(0, -1)) folder = folder[name] ??= {};
    folder[names[names.length - 1]] = readFileSync(new URL(path, CORE), "utf8");
  }
  return tree;
}

/**
 * @param {string[]} flags
 * @param {import("@yowasp/clang").Tree} files
 */
async function clang(flags, files) {
  const options = { decodeASCII: false, fetchProgress() {} };
  // Clang has printed its reason. The error that it throws would print every file as well.
  const made = await Promise.resolve(commands.clang([...flags, "-o", "output"], files, options)).catch(() =>
    process.exit(1),
  );
  return /** @type {Uint8Array} */ (made?.output);
}

/**
 * Objects are kept in build/, under the hash of everything that went into them.
 * @param {string} source
 * @param {string[]} headers
 * @param {string[]} defines
 */
async function objectOf(source, headers, defines = []) {
  const flags = [...COMPILING, ...defines];
  const files = treeOf([source, ...headers]);
  const hash = createHash("sha256").update(JSON.stringify([flags, files]));
  const kept = new URL(`${hash.digest("hex").slice(0, 16)}.o`, OBJECTS);
  if (!existsSync(kept)) writeFileSync(kept, await clang([...flags, "-c", source], files));
  return readFileSync(kept);
}

/**
 * Links the library, less its host and its metric, with one more source. The linker drops what that does not reach.
 * @param {string} main a path from codec/core
 * @param {string[]} flags for the linker
 * @param {string[]} defines for `main`
 */
export async function compile(main, flags, defines = []) {
  mkdirSync(OBJECTS, { recursive: true });
  const headers = ["include", "src", "tests"].flatMap((folder) => filesIn(folder, ".h"));
  const sources = filesIn("src", ".c").filter((path) => !/^src\/(host|metric)\//.test(path));
  /** @type {Record<string, Uint8Array>} */
  const objects = { "main.o": await objectOf(main, headers, defines) };
  for (const [index, source] of sources.entries()) objects[`${index}.o`] = await objectOf(source, headers);
  return clang([...LINKING, ...flags, ...Object.keys(objects)], objects);
}
