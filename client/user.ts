import { userInfo } from 'node:os';

/** The name that runs and signals are signed with by default. Temporal does not check it. */
export function defaultUser(): string | undefined {
  try {
    return process.env.STAYPUT_USER || userInfo().username;
  } catch {
    // A container may run under an ID that has no name.
    return undefined;
  }
}
