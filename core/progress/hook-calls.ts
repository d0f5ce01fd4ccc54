import type { Hook, Options } from '../api/spec.js';
import type { HookStage } from '../api/status.js';
import type { Target } from '../api/target.js';
import { shorten } from '../api/text.js';
import type { Pod } from '../objects/objects.js';

export type HookState = 'running' | 'passed' | { failed: string };

export function hookKey(stage: HookStage, uid: string): string {
  return `${stage}/${uid}`;
}

export const BEFORE_ROLLOUT_KEY = hookKey('beforeRollout', '');

/** The options that say what hooks do. */
export type HookOptions = Pick<Options, 'hooks' | 'leader' | 'shell'>;

export function hooksOf({ hooks, leader }: HookOptions, stage: HookStage | 'precondition'): Hook[] {
  return (stage === 'handOver' ? leader?.handOver : hooks[stage]) ?? [];
}

/** Whether the options make the pods members of one system, which go down one at a time. */
export function hasMembers(options: HookOptions): boolean {
  const stages = ['precondition', 'beforeScaleIn'] as const;
  return !!options.leader || stages.some((stage) => hooksOf(options, stage).length > 0);
}

/** Every hook, with its path in the spec. */
export function allHooksOf({ hooks, leader }: HookOptions): { at: string; hook: Hook }[] {
  const listed = (at: string, list: Hook[] = []): { at: string; hook: Hook }[] =>
    list.map((hook, index) => ({ at: `${at}[${index}]`, hook }));
  return [
    ...Object.entries(hooks).flatMap(([stage, list]) => listed(`hooks.${stage}`, list)),
    ...(leader?.probe ? [{ at: 'leader.probe', hook: leader.probe }] : []),
    ...(leader?.shard ? [{ at: 'leader.shard', hook: leader.shard }] : []),
    ...listed('leader.handOver', leader?.handOver),
  ];
}

/** For the stages that run once in a rollout, and so concern no pod. */
export function callOnce(stage: 'beforeRollout' | 'afterRollout'): HookCall {
  return { stage, pod: '', uid: '', node: '', ip: '' };
}

export function callOn(stage: HookStage, { metadata, spec, status }: Pod): HookCall {
  const [node, ip] = [spec.nodeName ?? '', status?.podIP ?? ''];
  return { stage, pod: metadata.name, uid: metadata.uid, node, ip };
}

/** One stage's hooks, to be run for one pod. */
export interface HookCall {
  stage: HookStage;
  pod: string;
  uid: string;
  node: string;
  ip: string;
  /** In a hand-over: the follower that is to lead. */
  successor?: { pod: string; uid: string; ip: string };
  /** In a scale-in: the IPs of all pods that it takes. */
  leaving?: string[];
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
export function labelOf({ name, http, exec, activity }: Hook): string {
  if (name) return name;
  if (http) return shorten(`${http.method} ${http.path.split('?')[0]}`, 60);
  return shorten(exec ? `exec ${exec.command?.[0] ?? 'sh'}` : `activity ${activity?.name}`, 60);
}
