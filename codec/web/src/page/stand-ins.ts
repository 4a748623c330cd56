// What an <img> is given in place of a .isth file.

const revoker = new FinalizationRegistry<string>((href) => URL.revokeObjectURL(href));

/** A URL that works for as long as this object is kept. "Save image" and "Open image" read it again. */
export class ObjectUrl {
  readonly href: string;
  readonly size: number;

  constructor(blob: Blob) {
    this.href = URL.createObjectURL(blob);
    this.size = blob.size;
    revoker.register(this, this.href);
  }
}

/** SVG can have a picture's exact size at no cost, so the page does not shift when the picture follows. */
function svg(width: number, height: number, content: string): ObjectUrl {
  const text = `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}">${content}</svg>`;
  return new ObjectUrl(new Blob([text], { type: "image/svg+xml" }));
}

export function blank(width: number, height: number): ObjectUrl {
  return svg(width, height, "");
}

export async function enlarged(picture: Blob, width: number, height: number): Promise<ObjectUrl> {
  const reader = new FileReader();
  await new Promise((resolve) => {
    reader.onloadend = resolve;
    reader.readAsDataURL(picture); // an SVG in an <img> may refer to nothing outside itself
  });
  const fill = 'width="100%" height="100%" preserveAspectRatio="none"';
  return svg(width, height, `<image ${fill} href="${reader.result}"/>`);
}
