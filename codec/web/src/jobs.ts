// The work itself, on whichever thread loads this. It fetches nothing: a job brings all that it needs.
import { IsthmusError } from "./errors.js";
import { Library, type ModelFile, type ModuleName, type Settings } from "./library.js";
import { PNG_UNIT, type Samples, toPng } from "./png.js";
import { type Colour, type Info, type Picture, SCALES, type Scale } from "./types.js";

export interface Job<Name extends keyof Results = keyof Results> {
  name: Name;
  module: WebAssembly.Module;
  bytes: Uint8Array;
  model?: ModelFile;
  /** For the pieces of a reversible file. */
  lent?: ModelFile[];
  partial: boolean;
  scale: number;
  settings: Settings;
}

export interface Results {
  describe: Omit<Info, "modelName">;
  rgba: Picture;
  png: Blob;
  restore: Uint8Array<ArrayBuffer>;
}

type Described = Record<
  "width" | "height" | "channels" | "maximum" | "maxError" | "size" | "original" | "hasPicture",
  number
> & {
  coding: Info["coding"];
  modelId: string;
  prefixSizes: ArrayBuffer;
};

type Decoded = Samples & { scale: Scale; gamma: number } & Record<
    "iccProfile" | "chromaticity" | "cicp",
    ArrayBuffer
  >;

/** An instance's memory never shrinks, so one that a large picture has grown past this is let go. */
const KEPT_MEMORY = 256 << 20;

function decode(library: Library, { bytes, partial, model, scale }: Job, asRgba: boolean): Decoded {
  return library.call("decode", bytes, +partial, library.model(model), scale, +asRgba);
}

function colourOf(decoded: Decoded): Colour {
  const colour: Colour = {};
  const cicp = [...new Uint32Array(decoded.cicp)];
  const chromaticity = [...new Uint32Array(decoded.chromaticity)];
  if (cicp.some(Boolean) && cicp.every((code) => code <= 255)) colour.cicp = cicp;
  if (decoded.iccProfile.byteLength) colour.iccProfile = new Uint8Array(decoded.iccProfile);
  if (decoded.gamma) colour.gamma = decoded.gamma / PNG_UNIT;
  if (chromaticity.some(Boolean)) colour.chromaticity = chromaticity.map((count) => count / PNG_UNIT);
  return colour;
}

const WORK: { [Name in keyof Results]: (library: Library, job: Job) => Results[Name] } = {
  describe(library, { bytes, partial }) {
    const described = library.call<Described>("describe", bytes, +partial);
    const { original, hasPicture, maximum, maxError, prefixSizes, ...rest } = described;
    const sizes = [...new BigUint64Array(prefixSizes)].map((size, level) => [SCALES[level], Number(size)]);
    return {
      ...rest,
      original: Boolean(original),
      hasPicture: Boolean(hasPicture),
      bitDepth: 32 - Math.clz32(maximum),
      maxError: maxError < 0 ? null : maxError,
      prefixSizes: Object.fromEntries(sizes),
    };
  },
  rgba(library, job) {
    const decoded = decode(library, job, true);
    const { width, height, samples, scale } = decoded;
    return { width, height, data: new Uint8ClampedArray(samples), scale, colour: colourOf(decoded) };
  },
  png(library, job) {
    const decoded = decode(library, job, false);
    return toPng(decoded, colourOf(decoded));
  },
  restore(library, { bytes, model }) {
    const { original } = library.call<{ original: ArrayBuffer }>("restore", bytes, library.model(model));
    return new Uint8Array(original);
  },
};

const kept = new Map<ModuleName, Library>();
let previous: Promise<unknown> = Promise.resolve();

async function runAlone<Name extends keyof Results>(job: Job<Name>): Promise<Results[Name]> {
  const name = job.name === "restore" ? "restoring" : "decoding";
  const library = kept.get(name) ?? (await Library.start(job.module));
  kept.set(name, library);
  try {
    library.configure(job.settings, job.lent);
    return WORK[job.name](library, job);
  } catch (error) {
    if (error instanceof IsthmusError) throw error;
    kept.delete(name); // it was stopped halfway
    throw error instanceof RangeError ? new IsthmusError("memory", "there is not enough memory") : error;
  } finally {
    if (library.memorySize > KEPT_MEMORY) kept.delete(name);
  }
}

/** Jobs run in turn, so that they share one instance. */
export function run<Name extends keyof Results>(job: Job<Name>): Promise<Results[Name]> {
  const result = previous.then(() => runAlone(job));
  previous = result.then(
    () => {},
    () => {},
  );
  return result;
}
