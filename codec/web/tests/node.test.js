import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import { makeFolder } from "./site.js";

const memories = [];
const { instantiate } = WebAssembly;
WebAssembly.instantiate = async (...given) => {
  const instance = await instantiate(...given);
  memories.push(instance.exports.memory);
  return instance;
};

const folder = makeFolder();
const read = (name) => readFileSync(join(folder, name));
const { decode, info, restore } = await import(
  pathToFileURL(join(folder, "node_modules/isthmus/dist/index.js"))
);

test("the WebAssembly is at most 150 kB, gzipped", () => {
  assert.ok(gzipSync(read("node_modules/isthmus/dist/isthmus.wasm")).length <= 150_000);
});

test("a first visit fetches at most 160 kB besides its model, gzipped", () => {
  const files = ["img.js", "worker.js", "isthmus.wasm"].map((name) =>
    read(`node_modules/isthmus/dist/${name}`),
  );
  assert.ok(files.reduce((sum, file) => sum + gzipSync(file).length, 0) <= 160_000);
});

test("bytes come in any usual form", async () => {
  const bytes = read("p3.isth");
  const expected = await decode(bytes);
  assert.deepEqual(
    [expected.width, expected.height, [...expected.data.slice(0, 4)]],
    [90, 30, [200, 60, 50, 255]],
  );
  const inside = new DataView(Uint8Array.of(0, ...bytes, 0).buffer, 1, bytes.length);
  for (const form of [Uint8Array.from(bytes).buffer, new Blob([bytes]), inside])
    assert.deepEqual(await decode(form), expected);
});

test("a bad file or option rejects with its cause, and the next file decodes", async () => {
  const good = read("photo.isth");
  for (const [bytes, options, code, message] of [
    [good.subarray(0, -9), {}, "damaged", /cut short/],
    [read("photo.png"), {}, "unsupported", /not an Isthmus file/],
    [new Uint8Array(), {}, "unsupported", /empty/],
    ["photo.isth", {}, "option", /Uint8Array/],
    [good, { scale: 3 }, "option", /scale/],
    [good, { maxPixels: 1000 }, "limit", /1,000/],
    [good, { maxMemory: 100_000 }, "limit", /memory/],
    [good, { maxMemory: "1G" }, "option", /maxMemory/],
    [good, { texture: "false" }, "option", /texture/],
    [read("turned.isth"), {}, "unsupported", /JPEG/],
  ]) {
    await assert.rejects(decode(bytes, options), { name: "IsthmusError", code, message });
    assert.equal((await decode(good, { scale: 8 })).width, 57);
  }
});

test("the first part of a file gives the scale that it reaches", async () => {
  const bytes = read("photo.isth");
  const start = bytes.subarray(0, (await info(bytes)).prefixSizes[4]);
  assert.deepEqual(await decode(start, { partial: true }), await decode(bytes, { scale: 4 }));
});

test("a user's own model is asked for by its id, and taken as bytes or a path", async () => {
  const [bytes, exact] = [
    read("own.isth"),
    await decode(read("own.isth"), { model: read("own.safetensors") }),
  ];
  await assert.rejects(decode(bytes), { code: "model", message: new RegExp((await info(bytes)).modelId) });
  assert.deepEqual(await decode(bytes, { model: join(folder, "own.safetensors") }), exact);
  assert.deepEqual(Buffer.from(exact.data), read("own.rgba"));
});

test("a stored JPEG is restored, and nothing else is", async () => {
  assert.deepEqual(Buffer.from(await restore(read("turned.isth"))), read("turned.jpg"));
  await assert.rejects(restore(read("photo.isth")), /JPEG/);
});

test("a reversible file gives its bytes, and its picture if it is a PNG", async () => {
  for (const name of ["kept.png", "kept.tif", "kept.pdf"]) {
    const bytes = read(`${name}.isth`);
    const { coding, original, hasPicture } = await info(bytes);
    assert.deepEqual([coding, original, hasPicture], ["reversible", true, name === "kept.png"]);
    assert.deepEqual(Buffer.from(await restore(bytes)), read(name));
  }
  assert.deepEqual(Buffer.from((await decode(read("kept.png.isth"))).data), read("own.rgba"));
  await assert.rejects(decode(read("kept.tif.isth")), { code: "unsupported", message: /restore/ });
});

test("a picture has Python's pixels, with its texture and without", async () => {
  assert.ok(!read("textured.rgba").equals(read("smooth.rgba")));
  for (const [texture, name] of [
    [true, "textured.rgba"],
    [false, "smooth.rgba"],
  ]) {
    const { data } = await decode(read("photo.isth"), { texture });
    assert.ok(read(name).equals(Buffer.from(data)), name);
  }
});

test("memory levels off over 500 decodes, failures among them", async () => {
  const files = ["photo", "p3", "screenshot", "own", "untagged"].map((name) => read(`${name}.isth`));
  const sizes = [];
  for (let round = 0; round < 100; round++) {
    await Promise.allSettled(files.map((bytes) => decode(bytes, { scale: 4 })));
    sizes.push(memories.reduce((sum, memory) => sum + memory.buffer.byteLength, 0));
  }
  assert.ok(sizes[9] > 0);
  assert.equal(sizes[99], sizes[9]);
});
