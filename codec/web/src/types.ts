export type Bytes = ArrayBufferView | ArrayBufferLike | Blob;

export type Scale = 1 | 2 | 4 | 8 | 16 | 32;

export const SCALES: readonly Scale[] = [1, 2, 4, 8, 16, 32];

export interface InfoOptions {
  /** Accept the first part of a file. */
  partial?: boolean;
  /** Rejects the call with the signal's reason. In a page, it also stops the work. */
  signal?: AbortSignal;
}

export interface RestoreOptions extends Pick<InfoOptions, "signal"> {
  /** A model file's bytes or URL, for a file that was not made with a shipped model. */
  model?: Bytes | URL | string;
  /** A file that declares a larger picture is refused, at any scale. 200 million by default. */
  maxPixels?: number;
  /**
   * A file that would take more bytes than this to decode is refused before the work. It counts the library's
   * memory and the picture, but not the file, the model, or the copy that is handed over. No limit by default.
   */
  maxMemory?: number;
}

export interface DecodeOptions extends InfoOptions, RestoreOptions {
  /** 1, 2, 4, 8, 16 or 32. It divides each side, rounding up. A photograph then takes far less time. */
  scale?: number;
  /** False leaves out a lossy photograph's synthetic grain. There is none at a `scale` above 1. */
  texture?: boolean;
  /** @internal How far the picture now is from the window, in pixels. The nearest is decoded first. */
  distance?(): number;
}

export interface Info {
  coding: "photo" | "graphics" | "jpeg" | "reversible";
  /** False for a reversible file of anything but a PNG. Only `restore` opens it, and its sides mean nothing. */
  hasPicture: boolean;
  width: number;
  height: number;
  /** 1 grey, 2 grey and alpha, 3 RGB, 4 RGBA. */
  channels: number;
  bitDepth: number;
  /** No sample is further off than this; null if nothing is promised. */
  maxError: number | null;
  /** Whether `restore` gives the very file that was compressed. */
  original: boolean;
  /** Empty if the file needs no model. */
  modelId: string;
  /** Null unless the model is a shipped one. */
  modelName: string | null;
  /** Of the whole file, in bytes. */
  size: number;
  /** How much of the file gives the picture at each scale. */
  prefixSizes: Record<Scale, number>;
}

/** What the samples mean. With none of these, they are sRGB. */
export interface Colour {
  /** Primaries, transfer function, matrix and full range, as in ITU-T H.273. It overrides the rest. */
  cicp?: number[];
  /** It overrides gamma and chromaticity. */
  iccProfile?: Uint8Array<ArrayBuffer>;
  /** As in PNG: 0.45455 is 1/2.2. */
  gamma?: number;
  /** x and y of white, red, green and blue. */
  chromaticity?: number[];
}

export interface Picture {
  width: number;
  height: number;
  /** RGBA with 8 bits and straight alpha, as `ImageData` takes it. No colour profile has been applied. */
  data: Uint8ClampedArray<ArrayBuffer>;
  /** Coarser than the one asked for, if a partial file does not reach that. */
  scale: Scale;
  colour: Colour;
}
