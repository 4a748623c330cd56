// The WebAssembly and the models. Each is fetched once, when it is first needed.
import { IsthmusError, messageOf } from "./errors.js";
import type { ModelFile, ModuleName } from "./library.js";
import { shipped } from "./shipped.js";
import type { Bytes, RestoreOptions } from "./types.js";

const MODULES: Record<ModuleName, () => URL> = {
  decoding: () => new URL("./isthmus.wasm", import.meta.url),
  restoring: () => new URL("./restore.wasm", import.meta.url),
};

const fetched = new Map<string, Promise<ModelFile>>();
const given = new WeakMap<object, ModelFile>();
let lastKey = 0;
const compiled = new Map<ModuleName, Promise<WebAssembly.Module>>();

/** A copy, since the caller may reuse its memory while we wait. Buffers may be of another realm. */
export async function copyOf(source: Bytes, name: string): Promise<Uint8Array<ArrayBuffer>> {
  if (ArrayBuffer.isView(source))
    return new Uint8Array(source.buffer, source.byteOffset, source.byteLength).slice();
  const kind = Object.prototype.toString.call(source).slice("[object ".length, -1);
  if (kind.endsWith("ArrayBuffer")) return new Uint8Array(source as ArrayBuffer).slice();
  if (kind === "Blob" || kind === "File") return new Uint8Array(await (source as Blob).arrayBuffer());
  throw new IsthmusError("option", `${name} must be a Uint8Array, an ArrayBuffer or a Blob, not ${kind}`);
}

export function unavailable(url: URL | string, cause: unknown): IsthmusError {
  return new IsthmusError("unavailable", `cannot load ${url}: ${messageOf(cause)}`);
}

export async function request(url: URL | string, options?: RequestInit): Promise<Response> {
  const response = await fetch(url, options);
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return response;
}

async function read(url: URL | string): Promise<Uint8Array<ArrayBuffer>> {
  try {
    // Not an import, which bundlers would try to resolve for browsers too.
    const files = globalThis.process?.getBuiltinModule?.("node:fs/promises");
    if (files && !/^(https?|blob|data):/.test(`${url}`))
      return await files.readFile(`${url}`.startsWith("file:") ? new URL(url) : url);
    const response = await request(url, { priority: "high" }); // every picture waits for it
    // Development servers answer so for any path that they lack.
    if (response.headers.get("Content-Type")?.startsWith("text/html")) throw new Error("it is a web page");
    return new Uint8Array(await response.arrayBuffer());
  } catch (error) {
    throw unavailable(url, error);
  }
}

async function compile(url: URL): Promise<WebAssembly.Module> {
  return WebAssembly.compile(await read(url)).catch((error) => Promise.reject(unavailable(url, error)));
}

export function loadModule(name: ModuleName): Promise<WebAssembly.Module> {
  let module = compiled.get(name);
  if (!module) {
    module = compile(MODULES[name]());
    compiled.set(name, module);
    module.catch(() => compiled.delete(name)); // so that the next call tries again
  }
  return module;
}

function fetchModel(url: URL | string): Promise<ModelFile> {
  let file = fetched.get(`${url}`);
  if (!file) {
    file = read(url).then((bytes) => ({ key: ++lastKey, bytes }));
    fetched.set(`${url}`, file);
    file.catch(() => fetched.delete(`${url}`));
  }
  return file;
}

/** The model for a file that names `id`. If there is none, or it is the wrong one, the library says so. */
export async function loadModel(id: string, own: RestoreOptions["model"]): Promise<ModelFile | undefined> {
  // As text, since a bundler may put an object of its own in place of the URL.
  const source = own ?? shipped.get(id)?.url().toString();
  if (source === undefined) return undefined;
  if (typeof source === "string" || source instanceof URL) return fetchModel(source);
  if (!given.has(source)) given.set(source, { bytes: await copyOf(source, "model"), key: ++lastKey });
  return given.get(source);
}

/** A reversible file's header does not say which of these its pieces need. */
export function loadExactModels(): Promise<ModelFile[]> {
  const exact = [...shipped.values()].filter(({ name }) => /^(lossless|jpeg)-/.test(name));
  return Promise.all(exact.map(({ url }) => fetchModel(`${url()}`)));
}
