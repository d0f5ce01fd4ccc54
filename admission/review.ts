import type { Pod } from '../core/objects/objects.js';

export interface AdmissionRequest {
  uid: string;
  namespace?: string;
  dryRun?: boolean;
  userInfo?: { username?: string };
  object?: Partial<Pod>;
}

/** Reads afresh, since a cache could miss what was written just before the pod was created. */
export type Read = <T>(at: string) => Promise<T | undefined>;
