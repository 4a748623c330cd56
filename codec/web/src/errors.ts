/** The library's statuses, and "unavailable" for something that could not be fetched or started. */
export type ErrorCode = "unsupported" | "damaged" | "limit" | "option" | "model" | "memory" | "unavailable";

/** Its message is one line, fit to show to a user. */
export class IsthmusError extends Error {
  override readonly name = "IsthmusError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string) {
    super(message);
    this.code = code;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
