/**
 * The release of Stayput that this is. Each activity's ID starts with it. Temporal compares those
 * IDs in a replay, so no worker can mistake another release's history for its own.
 */
export const RELEASE = '0.3.0';

const HOOK = 'hook-';

export function activityIdOf(sequence: number, isHook: boolean): string {
  return `${RELEASE}/${isHook ? HOOK : ''}${sequence}`;
}

export function isOfThisRelease(activityId: string): boolean {
  return activityId.startsWith(`${RELEASE}/`);
}

export function isUsersHook(activityId: string): boolean {
  return activityId.startsWith(`${RELEASE}/${HOOK}`);
}
