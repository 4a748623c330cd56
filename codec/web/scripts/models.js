// A model file without what only the encoder reads: see docs/models.md.

const ENCODER_ONLY = /^(analysis|encoder|training)\//;
const LENGTH_BYTES = 8;

/**
 * The id is the hash of just the tensors that stay, so it becomes the checksum too, and the library checks both.
 * @param {Buffer} file in safetensors: a length, that much JSON, and the tensors' bytes
 */
export function decoderOnly(file) {
  const start = LENGTH_BYTES + file.readUInt32LE(0);
  const { __metadata__: metadata, ...tensors } = JSON.parse(file.toString("utf8", LENGTH_BYTES, start));
  const label = JSON.parse(metadata["isthmus-model"]);
  /** @type {Record<string, object>} */
  const index = { __metadata__: { "isthmus-model": JSON.stringify({ ...label, checksum: label.id }) } };
  const parts = [];
  let size = 0;
  for (const [name, tensor] of Object.entries(tensors).filter(([name]) => !ENCODER_ONLY.test(name))) {
    const part = file.subarray(start + tensor.data_offsets[0], start + tensor.data_offsets[1]);
    index[name] = { ...tensor, data_offsets: [size, size + part.length] };
    parts.push(part);
    size += part.length;
  }
  const text = Buffer.from(JSON.stringify(index));
  const length = Buffer.alloc(LENGTH_BYTES);
  length.writeUInt32LE(text.length);
  return { id: /** @type {string} */ (label.id), bytes: Buffer.concat([length, text, ...parts]) };
}
