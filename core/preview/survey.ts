import type { StayOptions, Suggestion } from '../api/contract.js';
import { options } from '../api/spec.js';
import type { Kind, Target } from '../api/target.js';
import { listOf } from '../api/text.js';
import { adapterFor } from '../kinds/index.js';
import type { ServerInfo } from '../objects/features.js';
import type { Container, KubeObject, ObservedWorkload, Pod, Template } from '../objects/objects.js';
import { withRequests } from '../objects/resources.js';
import { readManaged } from '../options/managed.js';
import { describeMethodReason } from '../reasons/method.js';
import { type Method, chooseMethod, disrupts } from '../update/method.js';
import { type TemplateChanges, liftedBy, templateChangesOf } from '../update/template-changes.js';
import { lackOf, unionOf } from './stay-options.js';
import { suggestionFor } from './suggestion.js';

/** The change that led to one revision from the one before it. */
export interface PastChange {
  revision: number;
  method: 'InPlace' | 'Recreate';
  /** What it would have needed, beyond the defaults, to go in place. */
  options: StayOptions;
  why: string;
}

export interface SurveyedWorkload {
  target: Target;
  /** It is managed, and its options can be read. Absent if policies may not be read. */
  watched?: boolean;
  /** Where its options come from, if it is managed. */
  source?: string;
  /** Whether its guard is in force. Absent if it needs none, or Roles may not be read. */
  guarded?: boolean;
  /** Why no rollout of it will start. */
  problem?: string;
  changes: PastChange[];
  /** How to give it the options that those changes, and its next image, need to go in place. */
  suggestion?: Suggestion;
}

const DEFAULTS = options.parse({});

export function surveyWorkload(
  kind: Kind,
  observed: ObservedWorkload,
  revisions: KubeObject[],
  server: ServerInfo,
): SurveyedWorkload {
  const { workload, guard } = observed;
  const adapter = adapterFor(kind);
  const history = adapter.revisions({ workload, revisions }).sort((a, b) => a.number - b.number);
  const surges = adapter.surgesByDefault?.(observed) ?? false;
  const changes = history.flatMap(({ key, number, template }, index) => {
    const before = history[index - 1];
    if (!before || before.key === key) return [];
    return [{ revision: number, ...judgeChange(before.template, template, server, surges) }];
  });
  const { name, namespace = '' } = workload.metadata;
  const managed = readManaged(observed);
  const target = { kind, name, namespace };
  const { template } = workload.spec;
  const inPlace = [
    ...changes,
    judgeChange(template, withNewImage(template), server, surges),
  ].filter(({ method }) => method === 'InPlace');
  const lacking = lackOf(unionOf(inPlace.map((change) => change.options)), managed?.options);
  return {
    target,
    suggestion: inPlace.length > 0 ? suggestionFor(target, observed, lacking) : undefined,
    watched: managed?.options !== undefined,
    source: managed?.source,
    guarded: managed?.holder === 'guard' ? guard !== undefined : undefined,
    problem: managed?.problem,
    changes,
  };
}

/** The most usual release: a new image for the first container, and for all that share its image. */
function withNewImage({ metadata, spec }: Template): Template {
  const old = spec?.containers[0]?.image;
  const bump = (each: Container): Container =>
    each.image === old ? { ...each, image: `${old}-next` } : each;
  return {
    metadata,
    spec: spec && {
      ...spec,
      containers: spec.containers.map(bump),
      initContainers: spec.initContainers?.map(bump),
    },
  };
}

/** Asks the planner's own `chooseMethod`, adding options for as long as one would help. */
export function judgeChange(
  from: Template,
  to: Template,
  server: ServerInfo,
  surgesByDefault: boolean,
): Omit<PastChange, 'revision'> {
  const changesWith = (extra: StayOptions): TemplateChanges =>
    templateChangesOf(from, to, { ...DEFAULTS, ...extra, injectorLabels: [] });
  const needed: StayOptions = {};
  const annotations = liftedBy('annotation', changesWith(needed));
  if (annotations.length > 0) needed.restartAnnotations = annotations;
  // This comes after the annotations, since a restart for one of them does not rerun an init
  // container.
  const inits = liftedBy('skipInit', changesWith(needed));
  if (inits.length > 0) needed.skipInit = inits;
  const copiers = liftedBy('keepEmptyDirs', changesWith(needed));
  if (copiers.length > 0) needed.keepEmptyDirs = copiers;

  const methodWith = (restartInPlace: boolean): Method =>
    chooseMethod({
      pod: runningPodOf(from),
      changes: changesWith(needed),
      to,
      admitted: {},
      restartInPlace,
      virtualNode: false,
      server,
      kubelet: server.minor,
    });
  const restartInPlace = methodWith(false).kind === 'Recreate';
  const method = methodWith(restartInPlace);
  const why = describeMethodReason(method.reason);
  if (method.kind === 'Recreate') return { method: 'Recreate', options: {}, why };
  if (restartInPlace) needed.restartInPlace = true;
  if (surgesByDefault && disrupts(method)) needed.maxUnavailable = 1;
  return { method: 'InPlace', options: needed, why };
}

/** The options that all of these changes need together, as a spec spells them. */
export function describeOptions(changes: PastChange[]): string {
  return Object.entries(unionOf(changes.map((change) => change.options)))
    .map(
      ([key, value]) => `${key}: ${Array.isArray(value) ? `[${listOf(value, 4)}]` : String(value)}`,
    )
    .join(', ');
}

/** The pods of a past revision are gone, so this stands for one whose node reported digests. */
function runningPodOf({ metadata, spec }: Template): Pod {
  const admit = (containers: Container[] = []): Container[] =>
    containers.map((each) => ({ ...each, resources: withRequests(each.resources) }));
  const statuses = (containers: Container[] = []): object[] =>
    containers.map(({ name, image = '' }) => ({
      name,
      imageID: `${image.split('@')[0]}@sha256:0`,
    }));
  return {
    metadata: { labels: metadata?.labels, annotations: metadata?.annotations },
    spec: {
      ...spec,
      containers: admit(spec?.containers),
      initContainers: admit(spec?.initContainers),
    },
    status: {
      containerStatuses: statuses(spec?.containers),
      initContainerStatuses: statuses(spec?.initContainers),
    },
  } as Pod;
}
