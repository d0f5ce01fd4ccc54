import { fleetId } from './contract.js';
import { isFields } from './json.js';
import { Refusal } from './refusal.js';
import { KINDS, type Kind, type Target, commandLineName, lockId, nameOf } from './target.js';
import { DISRUPTION_WORKFLOW, idUnder, wasCut } from './temporal-names.js';

export interface TargetInput {
  kind: Kind;
  name: string;
  namespace?: string;
}

export interface Fleet {
  fleet: string;
}

/** What a run acts on: a workload or a fleet. */
export type Subject = Target | Fleet;

function kindNamed(name: unknown): Kind | undefined {
  return KINDS.find(
    (each) => typeof name === 'string' && each.toLowerCase() === name.toLowerCase(),
  );
}

export function targetOf({ kind, name, namespace = 'default' }: TargetInput): Target {
  const known = kindNamed(kind);
  if (!known) throw new Refusal(`The target's kind must be one of ${KINDS.join(', ')}.`);
  return { kind: known, name, namespace };
}

export function subjectOf(input: TargetInput | Fleet): Subject {
  return 'fleet' in input ? input : targetOf(input);
}

export function idOf(taskQueue: string, subject: Subject): string {
  return 'fleet' in subject ? fleetId(taskQueue, subject.fleet) : lockId(taskQueue, subject);
}

export function scaleId(taskQueue: string, target: Target): string {
  return idUnder(lockId(taskQueue, target), 'scale');
}

export function disruptionId(taskQueue: string, target: Target): string {
  return idUnder(lockId(taskQueue, target), DISRUPTION_WORKFLOW);
}

/**
 * Whether a run's workflow ID was too long and has been cut, so that its subject cannot be read
 * from it.
 */
export function isCutId(id: string): boolean {
  return wasCut(id.replace(/\/(scale|disruption)$/, ''));
}

/** The `target` or `fleet` of a memo or a request, which may be anything that a client sent. */
export function subjectIn(value: unknown): Subject | undefined {
  const { target, fleet } = isFields(value) ? value : {};
  if (typeof fleet === 'string') return { fleet };
  const { kind, name, namespace = 'default' } = isFields(target) ? target : {};
  const known = kindNamed(kind);
  if (!known || typeof name !== 'string' || typeof namespace !== 'string') return undefined;
  return { kind: known, name, namespace };
}

/**
 * Undefined for an ID that Stayput would not have chosen. The run's memo counts only if the ID was
 * cut, and only if it names what that ID was made from.
 */
export function subjectOfId(taskQueue: string, id: string, memo?: unknown): Subject | undefined {
  if (isCutId(id)) {
    const named = subjectIn(memo);
    const ids = named ? [idOf(taskQueue, named)] : [];
    if (named && 'kind' in named) {
      ids.push(scaleId(taskQueue, named), disruptionId(taskQueue, named));
    }
    return ids.includes(id) ? named : undefined;
  }
  if (!id.startsWith(`${taskQueue}/`)) return undefined;
  const [first = '', second = '', name] = id.slice(taskQueue.length + 1).split('/');
  if (name === undefined) return first === 'fleet' && second ? { fleet: second } : undefined;
  const kind = KINDS.find((each) => each.toLowerCase() === second);
  return kind && { kind, name, namespace: first };
}

/** The subject's name in a sentence. */
export function titleOf(subject: Subject): string {
  return 'fleet' in subject ? `fleet ${subject.fleet}` : nameOf(subject);
}

/** The subject's name on the command line. */
export function argumentOf(subject: Subject): string {
  return 'fleet' in subject ? `fleet/${subject.fleet}` : commandLineName(subject);
}
