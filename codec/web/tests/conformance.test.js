import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { decode, info, restore } from "isthmus";

const FOLDER = new URL("../../../tests/conformance/", import.meta.url);
const read = (name) => readFileSync(new URL(name, FOLDER));
const digest = (bytes) => createHash("sha256").update(bytes).digest("hex").slice(0, 32);

const streams = readdirSync(FOLDER, { recursive: true })
  .filter((name) => name.endsWith("streams.json"))
  .flatMap((name) => Object.entries(JSON.parse(read(name))))
  .filter(([name]) => name.endsWith(".isth"));

for (const [name, { rgba, restored, cause, partial }] of streams)
  test(name, async () => {
    const bytes = read(name);
    if (cause) {
      await assert.rejects(decode(bytes, { partial }), (error) => error.message.includes(cause));
    } else {
      assert.ok(restored || rgba);
      if (restored) assert.equal(digest(await restore(bytes)), restored);
      for (const [scale, expected] of Object.entries(rgba ?? {}))
        assert.equal(digest((await decode(bytes, { scale: Number(scale), partial })).data), expected, scale);
    }
  });

test("the streams cover every coding and every model of the package", async () => {
  const whole = streams.filter(([, line]) => !line.cause && !line.partial);
  const infos = await Promise.all(whole.map(([name]) => info(read(name))));
  const models = readdirSync(new URL("../dist/models", import.meta.url)).map((file) => file.split(".")[0]);
  for (const coding of ["photo", "graphics", "jpeg"])
    assert.ok(
      infos.some((one) => one.coding === coding),
      coding,
    );
  assert.deepEqual(new Set(infos.map(({ modelName }) => modelName)), new Set([...models, null]));
});
