import type { Pod } from '../core/objects/objects.js';

export interface AdmissionRequest<T = Pod> {
  uid: string;
  kind?: { kind?: string };
  name?: string;
  namespace?: string;
  dryRun?: boolean;
  userInfo?: { username?: string };
  object?: Partial<T>;
  oldObject?: Partial<T>;
}

/** With no JSON patch, the object is admitted as it is. */
export interface Answer {
  patch?: object[];
  /** Only an eviction is ever turned down: with 429, after which a drain asks again. */
  retryLater?: string;
  /** Helm and kubectl print these. */
  warnings?: string[];
}

/** Reads afresh, since a cache could miss what was written just before the pod was created. */
export type Read = <T>(at: string) => Promise<T | undefined>;
