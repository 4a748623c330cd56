// The public functions. In a page the work is done by workers, and anywhere else by the calling thread.
import { copyOf, loadExactModels, loadModel, loadModule } from "./assets.js";
import { IsthmusError } from "./errors.js";
import type { Job, Results } from "./jobs.js";
import { decodeJpeg, readsJpeg } from "./jpeg.js";
import { shipped } from "./shipped.js";
import type { Bytes, DecodeOptions, Info, InfoOptions, Picture, RestoreOptions, Scale } from "./types.js";
import { SCALES } from "./types.js";
import { runInWorker } from "./workers.js";

export { type ErrorCode, IsthmusError } from "./errors.js";
export type {
  Bytes,
  Colour,
  DecodeOptions,
  Info,
  InfoOptions,
  Picture,
  RestoreOptions,
  Scale,
} from "./types.js";

/** The build sets this for img.js, which then needs no copy of the work itself. */
declare const ONLY_IN_PAGES: boolean;

const isPage = typeof document === "object" && typeof Worker === "function";

/** Checks the options and the file, so that no model is fetched in vain. */
async function open(source: Bytes, options: DecodeOptions = {}) {
  const { scale = 1, texture = true } = options;
  if (!SCALES.includes(scale as Scale))
    throw new IsthmusError("option", `scale must be 1, 2, 4, 8, 16 or 32, not ${shown(scale)}`);
  if (typeof texture !== "boolean")
    throw new IsthmusError("option", `texture must be true or false, not ${shown(texture)}`);
  const settings = {
    maxPixels: limit(options, "maxPixels"),
    maxMemory: limit(options, "maxMemory"),
    texture,
  };
  const common = {
    bytes: await copyOf(source, "the file"),
    partial: Boolean(options.partial),
    scale: scale as Scale,
    settings,
  };
  const decoding = await loadModule("decoding");
  const described = await dispatch({ ...common, module: decoding, name: "describe" }, options);
  return {
    described,
    scale: common.scale,
    async run<Name extends keyof Results>(name: Name): Promise<Results[Name]> {
      const hasPieces = name === "restore" && described.coding === "reversible";
      const [module, model, lent] = await Promise.all([
        name === "restore" ? loadModule("restoring") : decoding,
        loadModel(described.modelId, described.modelId || hasPieces ? options.model : undefined),
        hasPieces ? loadExactModels() : undefined,
      ]);
      return dispatch({ ...common, name, module, model, lent }, options);
    },
  };
}

function limit(options: RestoreOptions, name: "maxPixels" | "maxMemory"): number {
  const value = options[name];
  if (value !== undefined && !(typeof value === "number" && value >= 1))
    throw new IsthmusError("option", `${name} must be a number from 1 up, not ${shown(value)}`);
  return Math.min(value ?? 0, Number.MAX_SAFE_INTEGER);
}

function shown(value: unknown): string {
  return typeof value === "string" ? JSON.stringify(value) : String(value);
}

async function dispatch<Name extends keyof Results>(job: Job<Name>, options: DecodeOptions) {
  options.signal?.throwIfAborted();
  return ONLY_IN_PAGES || isPage ? runInWorker(job, options) : (await import("./jobs.js")).run(job);
}

function jpegBlob(jpeg: Uint8Array<ArrayBuffer>): Blob {
  return new Blob([jpeg], { type: "image/jpeg" });
}

/** Describes a `.isth` file. It verifies the checksums, and fetches no model. */
export async function info(bytes: Bytes, options?: InfoOptions): Promise<Info> {
  const { described } = await open(bytes, options);
  return { ...described, modelName: shipped.get(described.modelId)?.name ?? null };
}

/**
 * The pixels of a `.isth` file. Those of a stored JPEG come from the browser's decoder; Node has none, so
 * there such a file is rejected, and `restore` gives its JPEG.
 */
export async function decode(bytes: Bytes, options?: DecodeOptions): Promise<Picture> {
  const file = await open(bytes, options);
  if (file.described.coding !== "jpeg" || !readsJpeg) return file.run("rgba");
  return decodeJpeg(jpegBlob(await file.run("restore")), file.scale);
}

/** The file that a reversible `.isth` file or a stored JPEG holds, byte for byte. */
export async function restore(bytes: Bytes, options?: RestoreOptions): Promise<Uint8Array<ArrayBuffer>> {
  return (await open(bytes, options)).run("restore");
}

/**
 * The picture in a form that an `<img>` shows in its true colours: a stored JPEG as it was, at any `scale`,
 * and anything else as an uncompressed PNG with its colour tags and all its bits.
 */
export async function toBlob(bytes: Bytes, options?: DecodeOptions): Promise<Blob> {
  const file = await open(bytes, options);
  return file.described.coding === "jpeg" ? jpegBlob(await file.run("restore")) : file.run("png");
}
