import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_INSTALLATION, GUARD_GROUP } from '../core/guard/role.js';
import { path } from '../core/objects/paths.js';
import type { Kube } from '../kube/client.js';
import { unless } from '../kube/errors.js';
// test/heavy/chart/write-chart.ts renders this from the chart, so that the sandbox starts without Helm.
import rendered from './chart-rights.json' with { type: 'json' };
import { WORKER_NAMESPACE, WORKER_USER } from './credentials.js';

/** The values under the chart's `rights` that are off by default. */
export const OPTIONAL_RIGHTS = ['exec', 'logs', 'createPods', 'deleteClaims'] as const;
export type OptionalRight = (typeof OPTIONAL_RIGHTS)[number];

interface Rule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
}

interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string };
  rules?: Rule[];
}

interface ChartRights {
  objects: Manifest[];
  optional: Record<OptionalRight, Rule[]>;
}

interface Review {
  status: { allowed: boolean };
}

const RBAC = 'rbac.authorization.k8s.io';

/** The rights of the sandbox's workers, which are those that the chart gives its own. */
export class WorkerRights {
  private readonly chart: ChartRights;

  constructor(
    private readonly kube: Kube,
    kubernetesVersion: string,
  ) {
    this.chart = rendered[kubernetesVersion.startsWith('1.29.') ? '1.29' : '1.30'];
  }

  /** The chart's defaults, with the admission policies that limit them and its priority level. */
  async install(): Promise<void> {
    await this.kube.create(path('namespaces'), { metadata: { name: WORKER_NAMESPACE } });
    for (const object of this.chart.objects) await this.create(object);
    await this.untilAllowed(this.defaultRules(WORKER_NAMESPACE), WORKER_NAMESPACE);
  }

  /** Adds rights in one namespace, or in all. Returns what takes them back. */
  grant(rights: readonly OptionalRight[], namespace?: string): Promise<() => Promise<void>> {
    return this.add(
      rights.flatMap((right) => this.chart.optional[right]),
      namespace,
    );
  }

  /** Adds what a chart with that installation's name would grant differently. */
  grantGuard(installation: string): Promise<() => Promise<void>> {
    const rename = (resource: string): string =>
      resource.replace(`/${DEFAULT_INSTALLATION}`, `/${installation}`);
    const rules = this.defaultRules()
      .filter(({ apiGroups, verbs }) => apiGroups.includes(GUARD_GROUP) && verbs.includes('guard'))
      .map((rule) => ({ ...rule, resources: rule.resources.map(rename) }));
    return this.add(rules);
  }

  private defaultRules(namespace?: string): Rule[] {
    return this.chart.objects
      .filter(({ metadata }) => metadata.namespace === namespace)
      .flatMap(({ rules = [] }) => rules);
  }

  private async add(rules: Rule[], namespace?: string): Promise<() => Promise<void>> {
    const kind = namespace ? 'Role' : 'ClusterRole';
    const metadata = { name: `worker-${randomUUID()}`, namespace };
    const apiVersion = `${RBAC}/v1`;
    const role = { apiVersion, kind, metadata, rules };
    const binding = {
      apiVersion,
      kind: `${kind}Binding`,
      metadata,
      roleRef: { apiGroup: RBAC, kind, name: metadata.name },
      subjects: [{ kind: 'User', name: WORKER_USER }],
    };
    for (const object of [role, binding]) await this.create(object);
    await this.untilAllowed(rules, namespace);
    return async () => {
      for (const object of [binding, role]) {
        await unless([404], this.kube.delete(`${collectionOf(object)}/${metadata.name}`));
      }
    };
  }

  private async create(object: Manifest): Promise<void> {
    // If the client had to resend the request, the object exists already.
    await unless([409], this.kube.create(collectionOf(object), object));
  }

  /** The API server takes a moment to learn of a new binding. */
  private async untilAllowed(rules: Rule[], namespace?: string): Promise<void> {
    const reviews = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
    for (const { apiGroups, resources, verbs } of rules) {
      const [resource, subresource] = resources[0]?.split('/') ?? [];
      const asked = { group: apiGroups[0], resource, subresource, verb: verbs[0], namespace };
      const review = { spec: { user: WORKER_USER, resourceAttributes: asked } };
      while (!(await this.kube.create<Review>(reviews, review)).status.allowed) await sleep(20);
    }
  }
}

function collectionOf({ apiVersion, kind, metadata: { namespace } }: Manifest): string {
  const resource = `${kind.toLowerCase().replace(/y$/, 'ie')}s`;
  return `/apis/${apiVersion}/${namespace ? `namespaces/${namespace}/` : ''}${resource}`;
}
