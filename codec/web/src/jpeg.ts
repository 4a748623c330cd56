// A stored JPEG's pixels, which are the browser's own.
import { IsthmusError } from "./errors.js";
import type { Picture, Scale } from "./types.js";

export const readsJpeg = typeof createImageBitmap === "function" && typeof OffscreenCanvas === "function";

/** Upright and in sRGB, as the browser would show it. */
export async function decodeJpeg(jpeg: Blob, scale: Scale): Promise<Picture> {
  const bitmap = await createImageBitmap(jpeg).catch(() => {
    throw new IsthmusError("unsupported", "this browser cannot decode the JPEG that the file holds");
  });
  const width = Math.ceil(bitmap.width / scale);
  const height = Math.ceil(bitmap.height / scale);
  const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  if (!context) throw new IsthmusError("memory", "there is not enough memory");
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, 0, 0, width, height);
  bitmap.close();
  return { width, height, data: context.getImageData(0, 0, width, height).data, scale, colour: {} };
}
