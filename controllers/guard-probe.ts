import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Target } from '../core/api/target.js';
import type { Admission } from '../core/managed/admission.js';
import { guardRules } from '../core/guard/objects.js';
import { pathOf } from '../core/kinds/index.js';
import { hasObserved } from '../core/kinds/revisions.js';
import type { Deployment, Template } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import type { Kube } from '../kube/client.js';
import { unless } from '../kube/errors.js';
import { createGuardObject } from '../kube/guard.js';
import { DENIAL, PROBE_COMPONENT } from '../admission/policies.js';

const NAME = 'app.kubernetes.io/name';
const COMPONENT = 'app.kubernetes.io/component';
const LABELS = { [NAME]: 'stayput', [COMPONENT]: PROBE_COMPONENT };
const POLL_MS = 100;
const CONTROLLER_TIMEOUT_MS = 30_000;
const LEFTOVER_AFTER_MS = 120_000;
const LONGEST_WAIT_MS = 300_000;
/** The API server takes a moment to load a new policy, so one failure proves nothing. */
const FAILURES_FOR_VERDICT = 4;
const INEFFECTIVE =
  'the guard did not stop the Deployment controller in a test (it needs kube-controller-manager to run with --use-service-account-credentials, and the RBAC authorizer)';

/** The probe's template where the workers have no Deployment to copy one from. */
const STRICT_TEMPLATE: Template = {
  spec: {
    containers: [
      {
        name: 'never-run',
        image: 'stayput-probe:0',
        readinessProbe: { exec: { command: ['true'] } },
        resources: {
          requests: { cpu: '1m', memory: '16Mi' },
          limits: { cpu: '1m', memory: '16Mi' },
        },
        securityContext: {
          runAsNonRoot: true,
          allowPrivilegeEscalation: false,
          readOnlyRootFilesystem: true,
          capabilities: { drop: ['ALL', 'NET_RAW'] },
          seccompProfile: { type: 'RuntimeDefault' },
        },
      },
    ],
  },
};

/** Finds out whether the guard turns a real controller down, by trying it on an empty Deployment. */
export class GuardProbe {
  private verdict: Admission = { kind: 'unproven' };
  private running?: AbortController;
  private firstTest?: Promise<void>;

  constructor(
    private readonly kube: Kube,
    private readonly where: { namespace: string; installation: string },
    private readonly log: Logger,
    private readonly onChange: () => void,
  ) {}

  get admission(): Admission {
    return this.verdict;
  }

  /** Tries until it has succeeded once. The promise resolves after the first try. */
  start(): Promise<void> {
    return (this.firstTest ??= new Promise((tested) => {
      this.running = new AbortController();
      void this.run(this.running.signal, tested).finally(tested);
    }));
  }

  /** Forgets the verdict, as when the guard has been uninstalled. */
  stop(): void {
    this.running?.abort();
    this.firstTest = undefined;
    this.verdict = { kind: 'unproven' };
  }

  private async run(signal: AbortSignal, tested: () => void): Promise<void> {
    for (let attempt = 0, failures = 0; !signal.aborted; attempt++) {
      let verdict: Admission = this.verdict;
      try {
        if (await this.isTurnedDown()) verdict = { kind: 'works' };
        else if (++failures >= FAILURES_FOR_VERDICT) {
          verdict = { kind: 'ineffective', why: INEFFECTIVE };
        }
      } catch (error) {
        const why = `the guard could not be tested in namespace ${this.where.namespace}: ${(error as Error).message}`;
        if (verdict.kind === 'unproven') verdict = { kind: 'unproven', why };
      }
      if (signal.aborted) return;
      if (verdict !== this.verdict) {
        this.verdict = verdict;
        if (verdict.kind === 'works') this.log.info('The guard works');
        else this.log.warn(`No workload is guarded anew, because ${verdict.why}`);
        this.onChange();
      }
      tested();
      if (verdict.kind === 'works') return;
      const delay = Math.min(1000 * 2 ** attempt, LONGEST_WAIT_MS);
      await sleep(delay, undefined, { signal }).catch(() => undefined);
    }
  }

  private async isTurnedDown(): Promise<boolean> {
    const { kube } = this;
    const { namespace, installation } = this.where;
    const own = await kube.list<Deployment>(path('deployments', namespace), {
      labelSelector: `${NAME}=${LABELS[NAME]}`,
    });
    await this.deleteLeftovers(own.filter(isProbe));
    const workers = own.find((each) => !isProbe(each));
    const name = `stayput-probe-${randomBytes(4).toString('hex')}`;
    const target: Target = { kind: 'Deployment', name, namespace };
    try {
      const manifest = manifestOf(name, workers?.spec.template ?? STRICT_TEMPLATE);
      const probe = await kube.create<Deployment>(path('deployments', namespace), manifest);
      // With no installation's label, workers leave the Role and its binding alone.
      await createGuardObject(kube, 'roles', target, probe, {
        rules: guardRules(target, installation),
      });
      await createGuardObject(kube, 'rolebindings', target, probe, {});
      await this.until(target, hasObserved);
      const template = { metadata: { annotations: { changed: 'true' } } };
      await kube.patch(pathOf(target), { spec: { template } });
      return wasDenied(await this.until(target, (each) => wasDenied(each) || hasObserved(each)));
    } finally {
      await unless([404], kube.delete(pathOf(target)));
    }
  }

  private async until(target: Target, holds: (probe: Deployment) => boolean): Promise<Deployment> {
    for (const end = Date.now() + CONTROLLER_TIMEOUT_MS; Date.now() < end; await sleep(POLL_MS)) {
      const probe = await this.kube.get<Deployment>(pathOf(target));
      if (holds(probe)) return probe;
    }
    throw new Error('the Deployment controller did not react');
  }

  /** A worker that dies in the middle of a test leaves its probe behind. */
  private async deleteLeftovers(probes: Deployment[]): Promise<void> {
    const { namespace } = this.where;
    for (const { metadata } of probes) {
      if (Date.now() - Date.parse(metadata.creationTimestamp) < LEFTOVER_AFTER_MS) continue;
      await unless([404], this.kube.delete(path('deployments', namespace, metadata.name)));
    }
  }
}

function wasDenied({ status }: Deployment): boolean {
  return status?.conditions?.some(({ message }) => message?.includes(DENIAL)) === true;
}

function isProbe({ metadata }: Deployment): boolean {
  return metadata.labels?.[COMPONENT] === LABELS[COMPONENT];
}

/**
 * The probe never has a pod, but admission policies such as Kyverno's judge its template anyway.
 * They have accepted the workers' own template, so the probe copies that.
 */
function manifestOf(name: string, template: Template): object {
  const matchLabels = { ...LABELS, 'app.kubernetes.io/instance': name };
  const labels = { ...template.metadata?.labels, ...matchLabels };
  return {
    metadata: { name, labels },
    spec: {
      replicas: 0,
      selector: { matchLabels },
      template: { ...template, metadata: { ...template.metadata, labels } },
    },
  };
}
