const PASSING = ["before_failed", "busy", "disconnected", "journal_unavailable", "tool_unavailable", "unsettled"];

/** Pawl could not do what was asked. */
export class PawlError extends Error {
  override name = "PawlError";
  /** A stable code, such as `misconfigured` or `disconnected`. */
  readonly reason: string;
  /** What happened, for a person. It is also the `message`. */
  readonly why: string;

  constructor(reason: string, why: string, options?: { cause?: unknown }) {
    super(why, options);
    this.reason = reason;
    this.why = why;
  }

  /** Whether the cause may pass, so that the same call with the same key is worth making again. */
  get retryable(): boolean {
    return PASSING.includes(this.reason);
  }
}

/** The gate refused the request, so nothing ran. */
export class Refused extends PawlError {
  override name = "Refused";
}

/** For a tool to throw: the recipient answered with an error. The action becomes `failed`. */
export class Failed extends Error {
  override name = "Failed";
}

/** For a tool to throw: it is certain that nothing happened. The action becomes `unsent`, and may be sent again. */
export class Unsent extends Error {
  override name = "Unsent";
}

/** For a tool to throw: it may have taken effect. Any other error from a change means the same. */
export class Unknown extends Error {
  override name = "Unknown";
}
