// A folder with the packed package and some pictures, and a server of plain files for it.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";
import { after } from "node:test";
import { fileURLToPath } from "node:url";

const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
const TYPES = { ".html": "text/html", ".js": "text/javascript", ".png": "image/png", ".jpg": "image/jpeg" };

/** It needs a `python` that has Isthmus. */
export function makeFolder() {
  const folder = mkdtempSync(join(tmpdir(), "isthmus-"));
  after(() => rmSync(folder, { recursive: true }));
  const packing = ["pack", "--ignore-scripts", "--silent", "--pack-destination", folder];
  const archive = execFileSync("npm", packing, { cwd: PACKAGE, encoding: "utf8" }).trim();
  mkdirSync(join(folder, "node_modules/isthmus"), { recursive: true });
  execFileSync("tar", ["-xf", archive, "-C", "node_modules/isthmus", "--strip-components=1"], {
    cwd: folder,
  });
  execFileSync("python", [join(PACKAGE, "tests/make_files.py"), folder]);
  cpSync(join(PACKAGE, "tests/pages"), folder, { recursive: true });
  return folder;
}

/** It sends the headers of a plain static host. `?hold=N` sends N bytes, and the rest only on `release()`. */
export async function serve(folder) {
  const held = [];
  const site = {
    url: "",
    asked: [],
    release() {
      for (const end of held.splice(0)) end();
    },
  };
  const server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, site.url);
    site.asked.push(request.url);
    let bytes;
    try {
      bytes = readFileSync(join(folder, pathname));
    } catch {
      return response.writeHead(404).end();
    }
    response.setHeader("Content-Type", TYPES[extname(pathname)] ?? "application/octet-stream");
    response.setHeader("Last-Modified", "Mon, 01 Jan 2024 00:00:00 GMT");
    response.setHeader("Content-Length", bytes.length);
    if (searchParams.has("cors") || pathname.startsWith("/node_modules/"))
      response.setHeader("Access-Control-Allow-Origin", "*");
    const sent = Number(searchParams.get("hold"));
    if (!sent) return response.end(bytes);
    response.write(bytes.subarray(0, sent));
    held.push(() => response.end(bytes.subarray(sent)));
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  server.unref();
  site.url = `http://127.0.0.1:${server.address().port}/`;
  return site;
}
