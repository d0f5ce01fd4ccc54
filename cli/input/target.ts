import { Refusal } from '../../core/api/refusal.js';
import { type Subject, argumentOf } from '../../core/api/subject.js';
import { API_VERSIONS, KINDS, type Kind, SHORT_NAMES, type Target } from '../../core/api/target.js';
import { shorten } from '../../core/api/text.js';

const NAME = /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/;
const NAMESPACE = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
const EXAMPLE = 'such as sts/cache, ds/agent or deploy/web';

/** Reads `sts/cache` or `statefulset cache`, and gives back the words that follow. */
export function takeTarget(words: string[], namespace = 'default'): [Target, string[]] {
  const [type, name, rest] = split(words);
  const kind = kindOf(type);
  if (!kind) {
    throw new Refusal(
      name === undefined
        ? `${quote(type)} needs its kind in front, ${EXAMPLE}.`
        : `${quote(type)} is not a StatefulSet, DaemonSet or Deployment. Name a workload, ${EXAMPLE}.`,
    );
  }
  return [{ kind, name: checkName(name, kind), namespace: checkNamespace(namespace) }, rest];
}

export function readTarget(words: string[], namespace?: string): Target {
  const [target, rest] = takeTarget(words, namespace);
  expectNoMore(rest);
  return target;
}

/** A workload, or `fleet/NAME`. */
export function readSubject(words: string[], namespace?: string): Subject {
  const [type, name, rest] = split(words);
  if (!/^fleets?$/i.test(type)) return readTarget(words, namespace);
  expectNoMore(rest);
  return { fleet: checkName(name, 'fleet') };
}

/** One or more, with any that is named twice left out. */
export function readSubjects(words: string[], namespace?: string): Subject[] {
  const subjects = new Map<string, Subject>();
  for (let rest = words; subjects.size === 0 || rest.length > 0; rest = split(rest)[2]) {
    const subject = readSubject(rest.slice(0, rest.length - split(rest)[2].length), namespace);
    subjects.set(argumentOf(subject), subject);
  }
  return [...subjects.values()];
}

/** Also accepts `pod/NAME`, as `kubectl get pods -o name` prints it. */
export function podNames(words: string[]): string[] {
  return [...new Set(words.map((word) => word.replace(/^(po|pods?)\//i, '')))];
}

export function isNamespace(name: string): boolean {
  return NAMESPACE.test(name);
}

export function checkNamespace(namespace: string): string {
  if (isNamespace(namespace)) return namespace;
  throw new Refusal(`${quote(namespace)} is not the name of a namespace.`);
}

function split([first, ...rest]: string[]): [string, string | undefined, string[]] {
  if (first === undefined) throw new Refusal(`Name a workload, ${EXAMPLE}.`);
  const slash = first.indexOf('/');
  if (slash < 0) return [first, rest[0], rest.slice(1)];
  return [first.slice(0, slash), first.slice(slash + 1), rest];
}

/** As kubectl spells a type: `sts`, `statefulsets`, `statefulset.apps`, `statefulsets.v1.apps`. */
function kindOf(type: string): Kind | undefined {
  return KINDS.find((kind) => {
    const [group, version] = API_VERSIONS[kind].split('/');
    const names = [SHORT_NAMES[kind], kind.toLowerCase(), `${kind.toLowerCase()}s`];
    return names
      .flatMap((name) => [name, `${name}.${group}`, `${name}.${version}.${group}`])
      .includes(type.toLowerCase());
  });
}

function checkName(name: string | undefined, kind: string): string {
  if (!name) throw new Refusal(`Which ${kind}? Give its name too.`);
  if (NAME.test(name)) return name;
  const hint = name.includes('/') ? ' Give a namespace with -n.' : '';
  throw new Refusal(`${quote(name)} is not a valid name for a ${kind}.${hint}`);
}

function expectNoMore([extra]: string[]): void {
  if (extra !== undefined) throw new Refusal(`Unexpected ${quote(extra)}: name one workload.`);
}

function quote(word: string): string {
  return JSON.stringify(shorten(word, 80));
}
