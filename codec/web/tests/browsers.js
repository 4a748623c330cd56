// Each browser behind the same few calls. BROWSERS lists those to test in.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import puppeteer from "puppeteer-core";

export const BROWSERS = (process.env.BROWSERS ?? "chromium,webkit").split(",");

const WINDOW = { width: 1000, height: 800 };
const PATIENCE = 120_000;

async function byPuppeteer(options) {
  const browser = await puppeteer.launch({ ...options, defaultViewport: WINDOW, protocolTimeout: PATIENCE });
  const page = await browser.newPage();
  page.setDefaultTimeout(PATIENCE);
  return {
    // Not `goto`, which would wait for what a test is holding back.
    open: (url) => page.goto(url, { waitUntil: [] }),
    run: (script) => page.evaluate(script),
    screenshot: () => page.screenshot({ encoding: "base64" }),
    print: async () => Buffer.from(await page.pdf()),
    close: () => browser.close(),
  };
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** WebKitGTK speaks only WebDriver, and needs a screen. */
async function webkit() {
  const port = await freePort();
  const screen = ["--auto-servernum", "--server-args=-screen 0 1280x1024x24"];
  const driver = spawn("xvfb-run", [...screen, "WebKitWebDriver", `--port=${port}`], {
    detached: true,
    stdio: "ignore",
    env: { ...process.env, NO_AT_BRIDGE: "1" },
  });
  await once(driver, "spawn");
  const end = () => process.kill(-driver.pid);
  process.once("exit", end);
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));

  async function call(method, path, body) {
    const response = await fetch(`http://127.0.0.1:${port}${path}`, {
      method,
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(PATIENCE),
    });
    const { value } = await response.json();
    if (!response.ok) throw new Error(`${value.error}: ${value.message}`);
    return value;
  }

  while (!(await call("GET", "/status").catch(() => false))) {
    if (driver.exitCode !== null) throw new Error("WebKitWebDriver did not start: install webkit2gtk-driver");
    await sleep(100);
  }
  const alwaysMatch = { pageLoadStrategy: "none", timeouts: { script: PATIENCE } };
  const session = `/session/${(await call("POST", "/session", { capabilities: { alwaysMatch } })).sessionId}`;
  await call("POST", `${session}/window/rect`, WINDOW);
  const run = (script) => call("POST", `${session}/execute/sync`, { script: `return ${script}`, args: [] });
  return {
    async open(url) {
      await call("POST", `${session}/url`, { url });
      while ((await run("location.href").catch(() => "")) !== url) await sleep(50);
    },
    run,
    async screenshot() {
      // A screenshot of a still page can wait for ever, so something out of the way keeps changing.
      await run(`void setInterval(() => {
        document.documentElement.style.borderRight = "1px solid " + (Math.random() < 0.5 ? "red" : "blue");
      }, 500)`);
      return call("GET", `${session}/screenshot`);
    },
    async close() {
      await call("DELETE", session);
      process.off("exit", end);
      end();
    },
  };
}

export const launch = {
  chromium: () =>
    byPuppeteer({
      executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium",
      args: ["--disable-gpu", "--disable-quic", ...(process.getuid?.() === 0 ? ["--no-sandbox"] : [])],
    }),
  firefox: () =>
    byPuppeteer({ browser: "firefox", executablePath: process.env.FIREFOX ?? "/usr/bin/firefox-esr" }),
  webkit,
};
