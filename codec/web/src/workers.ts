// A page's workers. They start when there is work, and end when there has been none for a while.
import { IsthmusError } from "./errors.js";
import type { Job, Results } from "./jobs.js";
import type { DecodeOptions } from "./types.js";
import type { Reply } from "./worker.js";

interface Task {
  job: Job;
  distance?(): number;
  resolve(result: unknown): void;
  reject(error: unknown): void;
  worker?: Worker;
}

const MOST_WORKERS = 4;
const IDLE_MILLISECONDS = 10_000;

const waiting: Task[] = [];
const running = new Set<Task>();
/** Each with the timer that will end it. */
const idle = new Map<Worker, ReturnType<typeof setTimeout>>();
let script: string | undefined;

/** A worker's script must be of the page's origin, but may import from any. */
function scriptUrl(): string {
  // Under Next.js this is not a real URL, and its text is a path.
  const url = new URL(`${new URL("./worker.js", import.meta.url)}`, document.baseURI);
  if (url.origin === origin) return url.href;
  return URL.createObjectURL(new Blob([`import ${JSON.stringify(url.href)};`], { type: "text/javascript" }));
}

function takeWorker(): Worker {
  const [worker] = idle.keys();
  script ??= scriptUrl();
  if (!worker) return new Worker(script, { type: "module", name: "isthmus" });
  clearTimeout(idle.get(worker));
  idle.delete(worker);
  return worker;
}

function rest(worker: Worker): void {
  const end = () => {
    idle.delete(worker);
    worker.terminate();
  };
  worker.onmessage = worker.onerror = null;
  idle.set(worker, setTimeout(end, IDLE_MILLISECONDS));
}

function abandon(task: Task, error: unknown): void {
  if (running.delete(task)) task.worker?.terminate();
  if (waiting.includes(task)) waiting.splice(waiting.indexOf(task), 1);
  task.reject(error);
  queueMicrotask(startTasks); // after any others that the same signal ends
}

function start(task: Task): void {
  const worker = takeWorker();
  task.worker = worker;
  running.add(task);
  worker.onmessage = ({ data: reply }: MessageEvent<Reply>) => {
    if (!running.delete(task)) return;
    rest(worker);
    if ("result" in reply) task.resolve(reply.result);
    else task.reject(reply.code ? new IsthmusError(reply.code, reply.message) : new Error(reply.message));
    startTasks();
  };
  worker.onerror = () =>
    abandon(task, new IsthmusError("unavailable", `the decoder's worker did not start from ${script}`));
  worker.postMessage(task.job);
}

/**
 * Headers are quick, and come first. Then comes whatever is nearest to the window at this moment, and among
 * those in it, every picture gets its coarse levels before any starts on its detail.
 */
function mostUrgent(): Task {
  const header = waiting.find(({ job }) => job.name === "describe");
  if (header) return header;
  const ranked = waiting.map((task) => ({ task, distance: task.distance?.() ?? 0 }));
  return ranked.sort((a, b) => a.distance - b.distance || b.task.job.scale - a.task.job.scale)[0].task;
}

function startTasks(): void {
  while (waiting.length && running.size < Math.min(MOST_WORKERS, navigator.hardwareConcurrency)) {
    const [task] = waiting.splice(waiting.indexOf(mostUrgent()), 1);
    try {
      start(task);
    } catch (error) {
      abandon(task, error);
    }
  }
}

export function runInWorker<Name extends keyof Results>(
  job: Job<Name>,
  { signal, distance }: DecodeOptions,
): Promise<Results[Name]> {
  let onAbort: () => void;
  return new Promise<Results[Name]>((resolve, reject) => {
    const task: Task = { job, distance, resolve, reject };
    onAbort = () => abandon(task, signal?.reason);
    signal?.addEventListener("abort", onAbort);
    waiting.push(task);
    queueMicrotask(startTasks); // after any others that were waiting for the same model
  }).finally(() => signal?.removeEventListener("abort", onAbort));
}
