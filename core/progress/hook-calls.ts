import type { Hook } from '../api/spec.js';
import type { Target } from '../api/target.js';
import { shorten } from '../api/text.js';

export type HookStage = 'beforeUpdate' | 'afterReady';
export type HookState = 'running' | 'passed' | { failed: string };

export function hookKey(stage: HookStage, uid: string): string {
  return `${stage}/${uid}`;
}

/** One stage's hooks, to be run for one pod. */
export interface HookCall {
  stage: HookStage;
  pod: string;
  uid: string;
  node: string;
  ip: string;
}

/** The one argument of an `activity` hook. */
export interface HookInput extends HookCall {
  target: Target;
  rollingBack: boolean;
  input?: unknown;
}

/** The longest wait between two attempts of a hook. */
export const LONGEST_DELAY_MS = 10_000;

/** A hook in a few words. A query or an argument may be a secret, so neither is shown. */
export function labelOf({ http, exec, activity }: Hook): string {
  if (http) return shorten(`${http.method} ${http.path.split('?')[0]}`, 60);
  return shorten(exec ? `exec ${exec.command[0]}` : `activity ${activity?.name}`, 60);
}
