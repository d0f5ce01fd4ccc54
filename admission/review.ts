import type { Pod } from '../core/objects/objects.js';

export interface AdmissionRequest<T = Pod> {
  uid: string;
  kind?: { kind?: string };
  namespace?: string;
  dryRun?: boolean;
  userInfo?: { username?: string };
  object?: Partial<T>;
  oldObject?: Partial<T>;
}

/** The webhook never refuses. With no JSON patch, the object is admitted as it is. */
export interface Answer {
  patch?: object[];
  /** Helm and kubectl print these. */
  warnings?: string[];
}

/** Reads afresh, since a cache could miss what was written just before the pod was created. */
export type Read = <T>(at: string) => Promise<T | undefined>;
