import { randomUUID } from 'node:crypto';
import { nodesThatLosePods } from '../activities/prepare/certain-failures.js';
import { planRequest } from '../activities/prepare/plan.js';
import type { Viewpoint } from '../activities/prepare/viewpoint.js';
import { growClaims } from '../activities/volumes/growth.js';
import { replacementOf } from '../activities/volumes/plan-replacement.js';
import { withOwnRefusal } from '../client/plans.js';
import type { Plan } from '../core/api/contract.js';
import type { SpecRequest } from '../core/api/spec.js';
import { needsDrain } from '../core/planner/drain.js';
import { allHooksOf } from '../core/progress/hook-calls.js';
import type { Kube } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import { hasRights } from '../kube/rights.js';
import { readUserView } from '../kube/user-view.js';

/** Runs the workers' own planner in this process. It makes only reads and dry runs. */
export async function planAsUser(kube: Kube, request: SpecRequest): Promise<Plan> {
  const [view, seesWebhooks] = await Promise.all([
    readUserView(kube, request.target),
    hasRights(kube, [{ verb: 'list', resource: 'mutatingwebhookconfigurations' }]),
  ]);
  const unseen = new Set(view.unseen);
  if (!seesWebhooks) {
    unseen.add(
      'which labels the admission webhooks select by, other than those of well-known injectors.',
    );
  }
  const { cluster } = view;
  const viewpoint = viewpointOfUser(kube, view.installation, (what) => void unseen.add(what));
  const policies = { kind: 'counted' as const, policies: cluster.policies ?? [] };
  const caller = { rollout: randomUUID(), startedAt: new Date().toISOString() };
  const plan = await planRequest({ viewpoint, cluster, policies, caller }, request);
  return { ...withOwnRefusal(plan), unseen: [...unseen] };
}

function viewpointOfUser(
  kube: Kube,
  guardName: string,
  notSeen: (what: string) => void,
): Viewpoint {
  return {
    kube,
    policy: { guardName },
    onlyApplies: true,
    async workerFacts(spec, cluster) {
      if (cluster.pods.some((pod) => needsDrain(cluster, pod))) {
        notSeen(
          'the admission policy that keeps a drained pod out of its Services. It is taken to be installed.',
        );
      }
      if (allHooksOf(spec).length > 0 || spec.checks.length > 0 || spec.prePull) {
        notSeen(
          "the workers' flags and rights. They are taken to allow its hooks, checks and pre-pull.",
        );
      }
      return {
        installed: {},
        pins: { policy: spec.pin ?? 'None', record: 'never' },
        mayMakeGuard: true,
        run: '',
      };
    },
    // The webhook has seen the dry run, and has checked with the workers' rights what else it takes.
    replacement: async (_target, live, changes) => ({
      ...replacementOf(live, changes, await growClaims(kube, live, changes.sizes, true)),
      signingKey: '',
    }),
    nodesThatLosePods: (...args) =>
      nodesThatLosePods(...args).catch((error: unknown) => {
        if (!hasCode(error, 403)) throw error;
        return void notSeen(
          'which nodes the new template selects. The others lose their pod at once.',
        );
      }),
    askRoles: async () => void notSeen('which pod leads, so the order may differ.'),
  };
}
