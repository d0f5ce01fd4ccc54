/** The assumption does not hold. Any other error means that the check could not be made. */
export class Unmet extends Error {
  constructor(
    message: string,
    readonly remedy?: string,
  ) {
    super(message);
  }
}

/** Stayput knows that this cluster lacks the behaviour, and so does not assume it. */
export class NotAssumed extends Error {}
