import pLimit from 'p-limit';
import { milliseconds } from '../../core/api/duration.js';
import type { Hook } from '../../core/api/spec.js';
import type { Member } from '../../core/api/status.js';
import { oneLine, shorten } from '../../core/api/text.js';
import type { Answers } from '../../core/kinds/cluster-state.js';
import type { Pod, Template } from '../../core/objects/objects.js';
import { isLeaving } from '../../core/objects/pod.js';
import type { Question } from '../../core/planner/members.js';
import { type HookOptions, hooksOf, labelOf } from '../../core/progress/hook-calls.js';
import type { Runtime } from '../runtime.js';
import type { HookResult } from './http.js';
import { type Occasion, runHook } from './run.js';

const DEFAULT_TIMEOUT = '10s';
const ASKED_AT_ONCE = 20;

export type MemberOptions = Pick<HookOptions, 'leader' | 'shell'>;

function askOnce(runtime: Runtime, hook: Hook, occasion: Occasion): Promise<HookResult> {
  return runHook(runtime, hook, occasion, milliseconds(hook.timeout ?? DEFAULT_TIMEOUT));
}

const brief = (text: string): string => shorten(oneLine(text), 200);

export async function askRole(
  runtime: Runtime,
  { leader, shell }: MemberOptions,
  pod: Pod,
  templates: Template[],
): Promise<Member> {
  // The IP of a pod that has ended may belong to another pod by now.
  if (!leader?.probe || isLeaving(pod)) return { role: 'Unknown', why: 'it is not running' };
  const occasion = { on: pod, shell, templates };
  const [probed, shard] = await Promise.all([
    askOnce(runtime, leader.probe, occasion),
    leader.shard && askOnce(runtime, leader.shard, occasion),
  ]);
  if (!probed.passed && !probed.denied) return { role: 'Unknown', why: brief(probed.text) };
  const role = probed.passed ? 'Leader' : 'Follower';
  if (!shard) return { role };
  const name = shard.passed && shard.output?.trim().split('\n').at(-1);
  return name
    ? { role, shard: brief(name) }
    : { role: 'Unknown', why: `no shard: ${brief(shard.text)}` };
}

export async function askRoles(
  runtime: Runtime,
  options: MemberOptions,
  pods: Pod[],
  templates: Template[],
): Promise<Answers> {
  const limit = pLimit(ASKED_AT_ONCE);
  const answer = async (pod: Pod): Promise<[string, Member]> => [
    pod.metadata.uid,
    await askRole(runtime, options, pod, templates),
  ];
  const asked = options.leader ? pods.map((pod) => limit(answer, pod)) : [];
  const members = new Map(await Promise.all(asked));
  return { members, at: Date.now() };
}

/**
 * The leader of the shard that `of` is in, or of the first shard if `of` does not tell. Undefined unless it has exactly
 * one.
 */
export function leaderAmong(pods: Pod[], { members }: Answers, of?: Pod): Pod | undefined {
  const memberOf = ({ metadata }: Pod): Member | undefined => members.get(metadata.uid);
  const leaders = pods.filter((pod) => memberOf(pod)?.role === 'Leader');
  const member = of && memberOf(of)?.role !== 'Unknown' ? of : leaders[0];
  const own = leaders.filter((pod) => member && memberOf(pod)?.shard === memberOf(member)?.shard);
  return own.length === 1 ? own[0] : undefined;
}

/** Runs the probes and hooks whose answers the planner needs for its next decision. */
export async function answer(
  runtime: Runtime,
  options: HookOptions,
  pods: Pod[],
  templates: Template[],
  question: Question,
  before: Answers | undefined,
): Promise<Answers> {
  if (question.kind === 'roles' || !before) return askRoles(runtime, options, pods, templates);
  const { pod: about } = question;
  let failure: string | undefined;
  for (const hook of hooksOf(options, 'precondition')) {
    const on = hook.runOn === 'Leader' ? leaderAmong(pods, before, about) : about;
    const result =
      on && (await askOnce(runtime, hook, { on, about, shell: options.shell, templates }));
    if (result?.passed) continue;
    failure = `${labelOf(hook)}: ${brief(result?.text ?? 'there is no leader to ask')}`;
    break;
  }
  return { ...before, at: Date.now(), precondition: { uid: about.metadata.uid, failure } };
}
