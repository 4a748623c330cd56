// A worker's script: one reply for each job.
import { type ErrorCode, IsthmusError, messageOf } from "./errors.js";
import { type Job, run } from "./jobs.js";

/** An error's class and fields do not survive a message. */
export type Reply = { result: unknown } | { code?: ErrorCode; message: string };

self.onmessage = async ({ data: job }: MessageEvent<Job>) => {
  try {
    const result = await run(job);
    postMessage({ result } satisfies Reply, { transfer: "data" in result ? [result.data.buffer] : [] });
  } catch (error) {
    const code = error instanceof IsthmusError ? error.code : undefined;
    postMessage({ code, message: messageOf(error) } satisfies Reply);
  }
};
