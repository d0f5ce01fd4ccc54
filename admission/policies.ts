/* The guard's admission policies. They run inside the API server, so they hold with no worker alive. */
import { KEYS } from '../core/api/keys.js';
import { KINDS } from '../core/api/target.js';
import { POLICY_PURPOSES, type PolicyPurpose, admissionPolicyName } from '../core/guard/objects.js';
import { GUARD_GROUP, ROLE_PREFIX } from '../core/guard/role.js';
import { adapterFor } from '../core/kinds/index.js';
import { type AdmissionObject, cel, may, policyWithBinding, rule } from './policy-objects.js';
import { unknownKeys } from './policy-schema.js';

/** How every denial of the guard begins. */
export const DENIAL = 'Stayput manages this workload';

/** The component label of the empty Deployment on which a worker tests the guard. */
export const PROBE_COMPONENT = 'guard-probe';

interface Expression {
  name: string;
  expression: string;
}

const has = (field: string): string =>
  `object.spec.?rollout.?${field.replaceAll('.', '.?')}.hasValue()`;
/** Every way in which a RolloutPolicy can have a command run in a pod. */
const RUNS_COMMANDS = [
  ...['recipe', 'shell', 'leader.probe.exec', 'leader.shard.exec'].map(has),
  `(${has('leader.handOver')} && object.spec.rollout.leader.handOver.exists(hook, has(hook.exec)))`,
  `(${has('hooks')} && object.spec.rollout.hooks.exists(stage,
    object.spec.rollout.hooks[stage].exists(hook, has(hook.exec))))`,
];

function madeBy(...controllers: string[]): Expression {
  const accounts = controllers.map((name) => `'system:serviceaccount:kube-system:${name}'`);
  return {
    name: 'by-its-controller',
    expression: `request.userInfo.username in [${accounts.join(', ')}]`,
  };
}

const BY_POD_CONTROLLER = madeBy(
  ...KINDS.map(adapterFor).flatMap(({ podOwner, controller }) => (podOwner ? [] : controller)),
);

/** `kind` and `name` are CEL, and say which workload the request is about. */
function guardVariables(installation: string, kind: string, name: string): Expression[] {
  const has = (verb: string): string =>
    cel(`authorizer.group('${GUARD_GROUP}').resource(variables.kind + 's').subresource('${installation}')
      .namespace(request.namespace).name(variables.name).check('${verb}').allowed()`);
  return [
    { name: 'kind', expression: `${kind}.lowerAscii()` },
    { name: 'name', expression: name },
    // Nobody is granted `never-granted`. If the authorizer allows even that, as AlwaysAllow does,
    // its answers mean nothing, and no workload counts as guarded.
    { name: 'guarded', expression: `${has('guard')} && !${has('never-granted')}` },
    { name: 'held', expression: has('hold') },
  ];
}

/** The request passes if `allowed` is true, or if the workload is not guarded. */
function denyUnless(allowed: string): object[] {
  const workload = "variables.kind + '-' + variables.name + ' -n ' + request.namespace";
  // Whoever is on call reads this in an Event at every healthy pause, so the remedy comes last.
  const messageExpression =
    cel(`'${DENIAL}: a rollout or a scale-in is under way, or a rollout has been rolled back.
    See it with: kubectl get stay ' + ${workload} + '. To get past a scale-in, delete the pod.
    Only to have Kubernetes finish a rollout at once, with no steps: kubectl delete rolebinding ${ROLE_PREFIX}' + ${workload}`);
  const expression = `${cel(allowed)} || !variables.guarded`;
  return [{ expression, reason: 'Forbidden', message: DENIAL, messageExpression }];
}

function ownerOf(object: string): string {
  return `${object}.metadata.ownerReferences.filter(owner, owner.?controller.orValue(false))[0]`;
}

// A controller that has not seen its workload go may delete a pod that has just been orphaned.
const IS_OWNED = `oldObject.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false))`;
const POD_OWNER_KIND = `(request.userInfo.username.endsWith(':${adapterFor('StatefulSet').controller}') ? 'StatefulSet' : 'DaemonSet')`;
const POD_OWNER_NAME = cel(`${IS_OWNED} ? ${ownerOf('oldObject')}.name :
  oldObject.metadata.generateName.substring(0, size(oldObject.metadata.generateName) - 1)`);

function specs(installation: string): Record<PolicyPurpose, object> {
  const mark = (object: string, name: string): string =>
    `${object}.metadata.?annotations[?'deployment.kubernetes.io/${name}'].orValue('')`;
  const hasEveryPod = (object: string): string =>
    `string(${object}.spec.replicas) == ${mark(object, 'desired-replicas')}`;
  // Beside ReplicaSets that have every pod, a new one gets maxSurge pods at most.
  const replacesLostPods = `${hasEveryPod('object')} &&
    2 * object.spec.replicas > int(${mark('object', 'max-replicas')})`;
  // With Ignore, an expression that fails leaves the workload to its own controller.
  return {
    // A pod with no node may go, unless the webhook gave it its template and would do so again.
    pods: {
      failurePolicy: 'Ignore',
      matchConstraints: rule('', ['pods'], ['DELETE']),
      matchConditions: [BY_POD_CONTROLLER],
      variables: guardVariables(installation, POD_OWNER_KIND, POD_OWNER_NAME),
      validations: denyUnless(`
        oldObject.status.?phase.orValue('') in ['Failed', 'Succeeded'] ||
        !has(oldObject.spec.nodeName) &&
          !(oldObject.metadata.?annotations[?'${KEYS.record}'].hasValue() && variables.held) || has(oldObject.metadata.deletionTimestamp) ||
        oldObject.metadata.?annotations[?'${KEYS.removable}'].hasValue()`),
    },
    // The controller may make the first ReplicaSet, and scale one that has every pod. Outside a
    // rollout it may also give every pod to one, which heals a ReplicaSet that was deleted or
    // scaled. During a rollout it may only adopt one that Stayput hides from it.
    replicasets: {
      failurePolicy: 'Ignore',
      matchConstraints: rule('apps', ['replicasets'], ['CREATE', 'UPDATE']),
      matchConditions: [madeBy(adapterFor('Deployment').controller)],
      variables: guardVariables(
        installation,
        `${ownerOf('object')}.kind`,
        `${ownerOf('object')}.name`,
      ),
      validations: denyUnless(`
        (oldObject == null ?
        ${mark('object', 'revision')} == '1' || ${replacesLostPods} && !variables.held :
        ${mark('object', 'revision')} == ${mark('oldObject', 'revision')} &&
        (object.spec.replicas == oldObject.spec.replicas ||
        ${hasEveryPod('object')} && (${hasEveryPod('oldObject')} || !variables.held)) &&
        !(oldObject.spec.template.metadata.?annotations[?'${KEYS.record}'].hasValue() &&
        has(oldObject.metadata.ownerReferences) && variables.held))`),
    },
    // A pod gets its new revision label while its old container still says Ready, and before any
    // hook has run. Helm and kubectl must not take that for the end of the rollout. A partition
    // that Stayput has set does not count, or the status would be frozen for the whole of a pause.
    // A worker writes a Deployment's status, so its controller must not put the guard's denial there.
    // Only the guard's probe is meant to show it. The controller also records a revision through the
    // status, and does nothing else until it has.
    status: {
      failurePolicy: 'Ignore',
      matchConstraints: rule(
        'apps',
        KINDS.map((kind) => `${adapterFor(kind).resource}/status`),
        ['UPDATE'],
      ),
      matchConditions: [madeBy(...KINDS.map((kind) => adapterFor(kind).controller))],
      variables: guardVariables(installation, 'request.kind.kind', 'request.name'),
      validations: denyUnless(`
        variables.kind == 'deployment' ? ${mark('object', 'revision')} != ${mark('oldObject', 'revision')} ||
          !variables.held && (object.metadata.?labels[?'app.kubernetes.io/component'].orValue('') == '${PROBE_COMPONENT}' ||
          !object.status.?conditions.orValue([]).exists(each,
            each.?message.orValue('').contains('${DENIAL}'))) || !variables.guarded :
        (variables.kind == 'daemonset' ?
        object.status.?updatedNumberScheduled.orValue(0) < object.status.desiredNumberScheduled ||
          object.status.?numberAvailable.orValue(0) < object.status.desiredNumberScheduled :
        object.status.?readyReplicas.orValue(0) < object.spec.replicas ||
        object.status.?updatedReplicas.orValue(0) <
        object.spec.replicas - (object.metadata.?annotations[?'${KEYS.parked}'].hasValue() ? 0 :
        object.spec.updateStrategy.?rollingUpdate.?partition.orValue(0))) ||
        !variables.held`),
    },
    authors: {
      failurePolicy: 'Fail',
      matchConstraints: rule(GUARD_GROUP, ['rolloutpolicies'], ['CREATE', 'UPDATE'], '*'),
      matchConditions: [
        { name: 'sets-the-spec', expression: 'oldObject == null || object.spec != oldObject.spec' },
      ],
      variables: [{ name: 'unknown', expression: unknownKeys() }],
      validations: [
        {
          expression: "request.namespace != 'kube-system'",
          message: 'No RolloutPolicy reaches into kube-system.',
        },
        {
          expression: "variables.unknown == ''",
          message: 'It has an unknown key. See: kubectl explain rolloutpolicy.spec',
          messageExpression:
            "'Unknown key' + variables.unknown + '. See: kubectl explain rolloutpolicy.spec'",
        },
        ...KINDS.map(adapterFor).map(({ resource }) => ({
          expression: may('patch', 'apps', resource),
          message: `To write a RolloutPolicy you need the right to patch ${resource} in its namespace.`,
        })),
        {
          expression: cel(`!(${RUNS_COMMANDS.join(' || ')}) ||
            ${may('create', '', 'pods', 'exec')}`),
          message:
            'To write a RolloutPolicy with exec hooks, a shell or a recipe you need the right to create pods/exec in its namespace.',
        },
      ].map((validation) => ({ ...validation, reason: 'Forbidden' })),
    },
    // Only updates are checked, so that a backup can restore an object that has someone else's
    // signal. Workers ignore a signal that an object was created with.
    signals: {
      failurePolicy: 'Fail',
      matchConstraints: rule(GUARD_GROUP, ['rollouts'], ['UPDATE'], '*'),
      matchConditions: [
        {
          name: 'sets-the-signal',
          expression:
            'object.?spec.?signal.hasValue() && object.?spec.?signal != oldObject.?spec.?signal',
        },
      ],
      validations: [
        {
          expression: 'object.spec.signal.by == request.userInfo.username',
          reason: 'Forbidden',
          message: 'spec.signal.by must be your own user name.',
          messageExpression:
            "'spec.signal.by must be your own user name, which is ' + request.userInfo.username",
        },
      ],
    },
  };
}

/** Every ValidatingAdmissionPolicy of one installation, each followed by its binding. */
export function guardObjects(installation: string): AdmissionObject[] {
  const all = specs(installation);
  return POLICY_PURPOSES.flatMap((purpose) =>
    policyWithBinding(admissionPolicyName(installation, purpose), installation, all[purpose]),
  );
}
