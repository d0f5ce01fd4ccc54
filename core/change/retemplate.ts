import { canonical, same } from '../api/fingerprint.js';
import { type Fields, ownField } from '../api/json.js';
import type { Kind } from '../api/target.js';
import { adapterFor } from '../kinds/index.js';
import type { PodSpec, Template, Workload } from '../objects/objects.js';
import { withoutRevisionMarks } from '../objects/template.js';

/*
 * Turns a pod that is being created from one template into a pod of another. Only what differs
 * between the two is changed, so that what its controller and earlier admission added stays.
 */

type Merge = (pod: unknown, from: unknown, to: unknown) => unknown;

const whole: Merge = (_pod, _from, to) => to;

function fields(special: Record<string, Merge> = {}): Merge {
  return (...sides) => {
    const [pod = {}, from = {}, to = {}] = sides as (Fields | undefined)[];
    const changed = Object.keys({ ...from, ...to })
      .filter((key) => !same(ownField(from, key), ownField(to, key)))
      .map((key) => {
        const merge = (ownField(special, key) as Merge | undefined) ?? whole;
        return [key, merge(ownField(pod, key), ownField(from, key), ownField(to, key))];
      });
    return { ...pod, ...Object.fromEntries(changed) } as Fields;
  };
}

/** The order is that of `to`, since env vars and init containers depend on it. */
function list(keyOf: (item: Fields) => unknown, merge = whole): Merge {
  return (...sides) => {
    const [pod = [], from = [], to = []] = sides as (Fields[] | undefined)[];
    const like = (item: Fields, among: Fields[]): Fields | undefined =>
      among.find((each) => keyOf(each) === keyOf(item));
    const own = to.map((item) => {
      const [present, before] = [like(item, pod), like(item, from)];
      if (!present || !before) return item;
      return same(before, item) ? present : merge(present, before, item);
    });
    const first = Math.max(
      0,
      pod.findIndex((item) => like(item, from)),
    );
    const isAdded = (item: Fields): boolean => !like(item, from) && !like(item, to);
    return [...pod.slice(0, first).filter(isAdded), ...own, ...pod.slice(first).filter(isAdded)];
  };
}

const byName = (item: Fields): unknown => item.name;
const containers = list(
  byName,
  fields({ env: list(byName), volumeMounts: list(({ mountPath }) => mountPath) }),
);
const mergeTemplates = fields({
  metadata: fields({ labels: fields(), annotations: fields() }),
  spec: fields({
    containers,
    initContainers: containers,
    volumes: list(byName),
    imagePullSecrets: list(byName),
    tolerations: list(canonical),
    nodeSelector: fields(),
  }),
});

export function retemplate(
  kind: Kind,
  workload: Workload,
  pod: Template,
  from: Template,
  to: Template,
): Template {
  const { podSpec, stableNames, followsNodes } = adapterFor(kind);
  const asPod = (template: Template): Template => {
    const { labels, annotations } = withoutRevisionMarks(template).metadata ?? {};
    return { metadata: { labels, annotations }, spec: podSpec(workload, template) };
  };
  const merged = mergeTemplates(pod, asPod(from), asPod(to)) as Template;
  const [before, spec] = [pod.spec as PodSpec, { ...merged.spec } as PodSpec];

  // The API server fills these in again after a webhook, and rejects values that do not fit.
  if (spec.priorityClassName !== before.priorityClassName) {
    spec.priority = spec.preemptionPolicy = undefined;
  }
  if (spec.runtimeClassName !== before.runtimeClassName) spec.overhead = to.spec?.overhead;
  // The controller sets these, whatever the template says.
  if (stableNames) Object.assign(spec, { hostname: before.hostname, subdomain: before.subdomain });
  if (followsNodes) {
    const { requiredDuringSchedulingIgnoredDuringExecution } = before.affinity?.nodeAffinity ?? {};
    const nodeAffinity = {
      ...spec.affinity?.nodeAffinity,
      requiredDuringSchedulingIgnoredDuringExecution,
    };
    spec.affinity = { ...spec.affinity, nodeAffinity };
  }
  return { ...merged, spec };
}
