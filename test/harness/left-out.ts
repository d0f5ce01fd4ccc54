import { WEBHOOK_CONFIGURATION } from '../../admission/webhook-configuration.js';
import { path } from '../../core/objects/paths.js';
import type { Kube } from '../../kube/client.js';

// Tests share one sandbox, so a test cannot uninstall a part of Stayput. It labels its namespace instead.

export type Part = 'webhook' | 'drain-policy' | 'guard';

const labelOf = (part: Part) => `test.example/without-${part}`;
const unlabelled = (part: Part) => ({
  matchExpressions: [{ key: labelOf(part), operator: 'DoesNotExist' }],
});

export async function allowLeavingOut(kube: Kube): Promise<void> {
  const query = { fieldManager: 'test' };
  await kube.patch(
    path('mutatingwebhookconfigurations', undefined, WEBHOOK_CONFIGURATION),
    [0, 1, 2].map((index) => ({
      op: 'add',
      path: `/webhooks/${index}/namespaceSelector`,
      value: unlabelled('webhook'),
    })),
    { as: 'json', query },
  );
  const bindings = { 'drain-policy': 'stayput.drain', guard: 'stayput.guard-pods' };
  for (const [part, name] of Object.entries(bindings)) {
    await kube.patch(
      path('validatingadmissionpolicybindings', undefined, name),
      { spec: { matchResources: { namespaceSelector: unlabelled(part as Part) } } },
      { query },
    );
  }
}

export async function leaveOut(
  kube: Kube,
  namespace: string,
  part: Part,
  isLeftOut: boolean,
): Promise<void> {
  const labels = { [labelOf(part)]: isLeftOut ? 'true' : null };
  await kube.patch(path('namespaces', undefined, namespace), { metadata: { labels } });
}
