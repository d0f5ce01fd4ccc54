import { KEYS } from '../core/api/keys.js';
import { KINDS } from '../core/api/target.js';
import { guardName, guardOf } from '../core/guard/role.js';
import { adapterFor } from '../core/kinds/index.js';
import type { KubeObject, Role, Workload } from '../core/objects/objects.js';
import { type Resource, path } from '../core/objects/paths.js';
import { type SurveyedWorkload, surveyWorkload } from '../core/preview/survey.js';
import { listPolicies } from './attachments.js';
import type { Kube } from './client.js';
import { unless } from './errors.js';
import { readServer } from './informers/server.js';

/** Reads the workloads of one namespace, or of all, and their revisions. Writes nothing. */
export async function surveyCluster(kube: Kube, namespace?: string): Promise<SurveyedWorkload[]> {
  const adapters = KINDS.map(adapterFor);
  const revisionResources = [...new Set(adapters.map((each) => each.revisionResource))];
  const list = <T>(resource: Resource): Promise<T[]> => kube.list<T>(path(resource, namespace));
  const [server, policies, roles, workloads, revisions] = await Promise.all([
    readServer(kube),
    unless([403], listPolicies(kube, namespace)),
    unless([403], kube.list<Role>(path('roles', namespace), { labelSelector: KEYS.guard })),
    Promise.all(adapters.map(({ resource }) => list<Workload>(resource))),
    Promise.all(revisionResources.map(list<KubeObject>)),
  ]);
  const owned = byController(revisions.flat());
  const guards = new Map(
    roles?.map((role) => [`${role.metadata.namespace}/${role.metadata.name}`, role]),
  );
  const surveyed = adapters.flatMap(({ kind }, index) =>
    (workloads[index] ?? []).map((workload) => {
      const { name, namespace: own, uid } = workload.metadata;
      const guard = guardOf(workload, guards.get(`${own}/${guardName({ kind, name })}`));
      const observed = { workload, guard, policies };
      const surveyed = surveyWorkload(kind, observed, owned.get(uid) ?? [], server);
      return {
        ...surveyed,
        // A policy that may not be read could select it.
        watched: policies || surveyed.source ? surveyed.watched : undefined,
        guarded: roles && surveyed.guarded,
      };
    }),
  );
  return surveyed.sort((a, b) => a.target.namespace.localeCompare(b.target.namespace, 'en'));
}

function byController(objects: KubeObject[]): Map<string | undefined, KubeObject[]> {
  const owned = new Map<string | undefined, KubeObject[]>();
  for (const object of objects) {
    const uid = object.metadata.ownerReferences?.find(({ controller }) => controller)?.uid;
    const siblings = owned.get(uid) ?? [];
    siblings.push(object);
    owned.set(uid, siblings);
  }
  return owned;
}
