import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { rolloutName } from '../../core/guard/objects.js';
import { hasOrphans } from '../../core/guard/orphans.js';
import { guardName, guardedBy } from '../../core/guard/role.js';
import { nextGuardStep } from '../../core/managed/guard-step.js';
import { readManaged } from '../../core/options/managed.js';
import { formatHold } from '../../core/stored/hold-annotation.js';
import { NEW, OLD, holdOf } from './planner/builders.js';

const HOLD = { 'stayput.dev/hold': '{}' };
const MANAGED = { 'stayput.dev/rollout': '{}' };
const RULES = [{ verbs: ['guard'] }];

const owned = (metadata = {}, more = {}) => ({
  metadata: {
    labels: { 'stayput.dev/guard': 'ours' },
    ownerReferences: [{ uid: 'u' }],
    ...metadata,
  },
  ...more,
});
const fresh = { role: owned(), binding: owned() };
const lifted = { ...fresh, role: owned({ annotations: { 'stayput.dev/lifted': 'true' } }) };
const inForce = { ...lifted, role: owned({}, { rules: RULES }) };
const held = { ...lifted, role: owned({ annotations: HOLD }, { rules: RULES }) };
const rejected = { 'stayput.dev/hold': formatHold({ ...holdOf('Deployment'), rollingBack: true }) };
const rolledBack = { ...lifted, role: owned({ annotations: rejected }, { rules: RULES }) };

function workloadOf({ annotations = MANAGED, spec = {}, status = {}, metadata = {} } = {}) {
  return {
    metadata: { name: 'web', namespace: 'shop', uid: 'u', generation: 1, annotations, ...metadata },
    spec: { replicas: 2, template: NEW, ...spec },
    status: { observedGeneration: 1, replicas: 2, updatedReplicas: 2, ...status },
  };
}

function stepFor({
  role,
  binding,
  missing,
  policyProblem,
  kind = 'Deployment',
  admission = missing ? 'notInstalled' : 'works',
  ...workload
}) {
  const state = { kind, workload: workloadOf(workload), role, binding, installation: 'ours' };
  return Object.values(
    nextGuardStep({ ...state, policyProblem, admission: { kind: admission, missing } }),
  ).join(' ');
}

const onDelete = { kind: 'StatefulSet', spec: { updateStrategy: { type: 'OnDelete' } } };
const recreate = { kind: 'StatefulSet', spec: { updateStrategy: { type: 'Recreate' } } };

test.for([
  ['nothing yet', {}, 'createRole'],
  [
    'a binding alone, and pods behind',
    { binding: owned(), status: { updatedReplicas: 0 } },
    'createRoleInForce',
  ],
  ['a binding alone, and no replicas', { binding: owned(), spec: { replicas: 0 } }, 'createRole'],
  ['a Role alone', { role: owned() }, 'createBinding'],
  ['both, with no rules', lifted, 'enforce'],
  ['a guard in force', inForce, 'none'],
  ['its own update under way', { ...lifted, status: { updatedReplicas: 1 } }, 'none RollingUpdate'],
  [
    'a spec that its controller has not seen',
    { ...lifted, metadata: { generation: 2 } },
    'none RollingUpdate',
  ],
  ['pods behind, just created', { ...fresh, status: { updatedReplicas: 1 } }, 'enforce'],
  ['pods behind, just opted in', { ...fresh, metadata: { generation: 2 } }, 'none RollingUpdate'],
  ['a deleted binding', { role: held.role }, 'lift RollingUpdate'],
  ['no replicas', { ...inForce, spec: { replicas: 0 } }, 'lift NoReplicas'],
  ['no replicas, in a rollout', { ...held, spec: { replicas: 0 } }, 'none'],
  ['no replicas, and lifted', { ...lifted, spec: { replicas: 0 } }, 'none NoReplicas'],
  [
    "a command's own hold",
    { ...inForce, annotations: { ...MANAGED, ...HOLD } },
    'lift HeldByCommand',
  ],
  ['a copy of a hold, in a rollout', { ...held, annotations: { ...MANAGED, ...HOLD } }, 'none'],
  ['no annotation any more', { ...inForce, annotations: {} }, 'lift NotManaged'],
  ['the same in a rollout', { ...held, annotations: {} }, 'release'],
  ['the same after a rollback', { ...rolledBack, annotations: {} }, 'none'],
  [
    'the same once reverted',
    { ...rolledBack, annotations: {}, spec: { template: OLD } },
    'release',
  ],
  [
    'the same while its policy cannot count',
    { ...held, annotations: {}, policyProblem: 'why' },
    'none',
  ],
  ['the same once lifted', { ...lifted, annotations: {} }, 'remove'],
  [
    'options that cannot be read',
    { ...inForce, annotations: { 'stayput.dev/rollout': '[' } },
    'none',
  ],
  ['OnDelete', onDelete, 'none OnDelete'],
  ['a change to OnDelete in a rollout', { ...held, ...onDelete }, 'release'],
  ['the same after a rollback', { ...rolledBack, ...onDelete }, 'none'],
  ['an unknown strategy', recreate, 'none UnknownStrategy'],
  ['a change to one in a rollout', { ...held, ...recreate }, 'lift UnknownStrategy'],
  ["a Deployment's Recreate", { ...lifted, spec: { strategy: { type: 'Recreate' } } }, 'enforce'],
  ['no probe yet', { admission: 'unproven' }, 'none Unproven'],
  ['no probe yet, after a restart', { ...held, admission: 'unproven' }, 'none'],
  ['a probe that failed', { ...inForce, admission: 'ineffective' }, 'none Ineffective'],
  ['no policy for signals', { ...held, missing: ['signals'] }, 'none'],
  ['no policy that only a newer worker knows', { ...held, missing: ['future'] }, 'none'],
  ['no policy for pods', { ...held, missing: ['pods'] }, 'none'],
  [
    'the same for a StatefulSet',
    { ...held, missing: ['pods'], kind: 'StatefulSet' },
    'none NotInstalled',
  ],
  ['no policy for ReplicaSets', { ...held, missing: ['replicasets'] }, 'none NotInstalled'],
  ['no guard yet, and a policy missing', { missing: ['signals'] }, 'none NotInstalled'],
  ['objects with no owner', { ...inForce, binding: owned({ ownerReferences: [] }) }, 'adopt'],
  ['objects of an earlier workload', { ...inForce, metadata: { uid: 'new' } }, 'remove'],
  [
    "another installation's Role",
    { role: owned({ labels: { 'stayput.dev/guard': 'theirs' } }) },
    'none NameTaken',
  ],
  [
    "someone else's binding",
    { binding: owned({ labels: {} }), annotations: {} },
    'none NotManaged',
  ],
])('the guard of a workload with %s', ([, state, step]) => {
  expect(stepFor(state)).toBe(step);
});

test.for([
  ['its pod', { name: 'web-0', generateName: 'web-' }, true],
  ['its ReplicaSet', { name: 'web-5d8f', labels: { 'pod-template-hash': '5d8f' } }, true],
  ['its pod, which is terminating', { generateName: 'web-', deletionTimestamp: 'now' }, false],
  [
    'a pod that has an owner',
    { generateName: 'web-', ownerReferences: [{ controller: true }] },
    false,
  ],
  [
    "another's ReplicaSet",
    { name: 'web-api-5d8f', labels: { 'pod-template-hash': '5d8f' } },
    false,
  ],
])('the guard of a deleted workload stays only for its orphans: %s', ([, metadata, stays]) => {
  expect(hasOrphans({ name: 'web' }, [{ metadata }])).toBe(stays);
});

test('a Role names its workload, and a Rollout object has a valid name of its own', () => {
  const name = fc.stringMatching(/^[a-z]([a-z0-9-]{0,251}[a-z])?$/, { size: 'max' });
  const kind = fc.constantFrom('StatefulSet', 'DaemonSet', 'Deployment');
  const property = fc.property(kind, name, (kind, name) => {
    const target = { kind, name, namespace: 'shop' };
    expect(guardedBy({ metadata: { ...target, name: guardName(target) } })).toEqual(target);
    expect(rolloutName(target)).toMatch(/^[a-z][a-z0-9-]{0,251}[a-z0-9]$/);
    expect(rolloutName(target)).not.toBe(rolloutName({ ...target, name: `${name}x` }));
  });
  fc.assert(property, { seed: 1, examples: [['Deployment', 'a'.repeat(253)]] });
});

describe('policies', () => {
  const policy = (rollout = {}, selector = {}, metadata = {}) => ({
    metadata: { name: 'all', namespace: 'shop', ...metadata },
    spec: { selector, rollout },
  });
  const read = (policies, workload = {}) =>
    readManaged({
      workload: workloadOf({ annotations: {}, ...workload }),
      policies,
      policyQueues: ['ops'],
    });
  const hookOn = (taskQueue) => ({
    hooks: { afterReady: [{ activity: { name: 'a', taskQueue } }] },
  });
  const system = { namespace: 'kube-system' };

  test.for([
    ['other labels', [policy({}, { matchLabels: { team: 'a' } })], {}],
    ['another namespace', [policy({}, {}, { namespace: 'other' })], {}],
    ['kube-system', [policy({}, {}, system)], { metadata: system }],
    [
      "Stayput's workers",
      [policy()],
      { annotations: MANAGED, metadata: { labels: { 'app.kubernetes.io/name': 'stayput' } } },
    ],
  ])('none reaches %s', ([, policies, workload]) => {
    expect(read(policies, workload)).toBeUndefined();
  });

  test("the annotation's keys override the policy's", () => {
    const annotations = { 'stayput.dev/rollout': 'steps: [2]' };
    const { options } = read([policy({ steps: [1], timeout: '1m', ...hookOn('ops') })], {
      annotations,
    });
    expect(options).toMatchObject({ steps: [2], timeout: '1m' });
  });

  test.for([
    [[policy(), policy({}, {}, { name: 'more' })], 'select it with the same priority'],
    [[policy({ step: [1] })], 'Invalid RolloutPolicy all: unknown key step'],
    [[policy({ change: {} })], 'unknown key change'],
    [[policy({ after: ['pod/a'] })], 'must be a name, or as in sts/name'],
    [[policy(hookOn('billing'))], '--policy-queues does not list'],
  ])('a bad one is named (%#)', ([policies, problem]) => {
    expect(read(policies).options).toBeUndefined();
    expect(read(policies).problem).toContain(problem);
  });
});
