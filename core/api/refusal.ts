/** Bad input, or a change that cannot be made. Thrown before anything is written. */
export class Refusal extends Error {
  override name = 'Refusal';
  constructor(
    message: string,
    /** Claims that the request would delete, when confirming them is all that it lacks. */
    readonly unconfirmedClaims?: string[],
    /** Their UIDs by name, to be sent back as `claimUids`. */
    readonly claimUids?: Record<string, string>,
  ) {
    super(message);
  }
}

/** The second detail of an activity's failure of type `Refused`. The first is the claims. */
export interface RefusalFacts {
  claimUids?: Record<string, string>;
  workloadMissing: boolean;
}
