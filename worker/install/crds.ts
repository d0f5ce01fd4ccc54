import { OBJECT_SIGNALS } from '../../core/api/rollout-object.js';
import { GUARD_GROUP } from '../../core/guard/role.js';
import { POD_STATE_CRD } from './objects.js';

const string = { type: 'string' };
const AGE = { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' };

function crd(names: { kind: string; plural: string; shortNames?: string[] }, version: object): Crd {
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${names.plural}.${GUARD_GROUP}` },
    spec: {
      group: GUARD_GROUP,
      scope: 'Namespaced',
      names: { ...names, singular: names.kind.toLowerCase() },
      versions: [{ name: 'v1alpha1', served: true, storage: true, ...version }],
    },
  };
}

export interface Crd {
  apiVersion: string;
  kind: string;
  metadata: { name: string };
  spec: object;
}

const selector = {
  type: 'object',
  description:
    "Selects workloads by their own labels. An empty one selects all of the namespace's.",
  properties: {
    matchLabels: { type: 'object', additionalProperties: string },
    matchExpressions: {
      type: 'array',
      items: {
        type: 'object',
        required: ['key', 'operator'],
        properties: {
          key: string,
          operator: { type: 'string', enum: ['In', 'NotIn', 'Exists', 'DoesNotExist'] },
          values: { type: 'array', items: string },
        },
      },
    },
  },
  // Pruning a mistyped field would leave an empty selector, which selects every workload.
  'x-kubernetes-preserve-unknown-fields': true,
};

const POLICY_CRD = crd(
  { kind: 'RolloutPolicy', plural: 'rolloutpolicies' },
  {
    schema: {
      openAPIV3Schema: {
        type: 'object',
        description:
          'Makes Stayput manage the StatefulSets, DaemonSets and Deployments that it selects.',
        required: ['spec'],
        properties: {
          spec: {
            type: 'object',
            required: ['selector'],
            properties: {
              selector,
              rollout: {
                type: 'object',
                description: 'The options of their rollouts: a spec without target and change.',
                'x-kubernetes-preserve-unknown-fields': true,
              },
            },
          },
        },
      },
    },
  },
);

const integer = { type: 'integer' };
const described = (schema: object, description: string): object => ({ ...schema, description });
const textUpTo = (maxLength: number): object => ({ ...string, minLength: 1, maxLength });
const guarded = (field: string): string => `.status.conditions[?(@.type=="Guarded")].${field}`;

const signal = {
  type: 'object',
  description: 'A signal for the run. Whether it counted is in status.signals.',
  required: ['name', 'by', 'id', 'run'],
  properties: {
    name: { ...string, enum: OBJECT_SIGNALS },
    by: described(textUpTo(300), 'Your own user name, as kubectl auth whoami gives it.'),
    id: described(textUpTo(128), 'Any new text. Each ID counts once.'),
    run: described(textUpTo(128), 'The status.run that it is meant for.'),
    reason: { ...string, maxLength: 1024 },
    step: described({ ...integer, minimum: 1 }, 'For advance: it counts only at this step.'),
    to: described(
      { 'x-kubernetes-int-or-string': true },
      'For advance: go to this count or percent of pods, and wait there.',
    ),
  },
};

const conditions = {
  type: 'array',
  description: 'Guarded, and for kstatus Ready, Reconciling and Stalled.',
  'x-kubernetes-list-type': 'map',
  'x-kubernetes-list-map-keys': ['type'],
  items: {
    type: 'object',
    required: ['type', 'status'],
    properties: {
      type: string,
      status: { type: 'string', enum: ['True', 'False', 'Unknown'] },
      reason: string,
      message: string,
      lastTransitionTime: { type: 'string', format: 'date-time' },
    },
  },
};

const ROLLOUT_CRD = crd(
  { kind: 'Rollout', plural: 'rollouts', shortNames: ['stay'] },
  {
    subresources: { status: {} },
    additionalPrinterColumns: [
      { name: 'Phase', type: 'string', jsonPath: '.status.phase' },
      { name: 'Updated', type: 'string', jsonPath: '.status.progress' },
      { name: 'Guarded', type: 'string', jsonPath: guarded('status') },
      AGE,
      {
        name: 'Reported',
        type: 'date',
        jsonPath: '.status.reportedAt',
        description: 'When a worker last wrote the status. With no worker alive it stays as it is.',
      },
      { name: 'Message', type: 'string', jsonPath: '.status.message' },
      { name: 'Change', type: 'string', jsonPath: '.status.change', priority: 1 },
      { name: 'Guard', type: 'string', jsonPath: guarded('message'), priority: 1 },
      { name: 'Lease', type: 'string', jsonPath: '.status.workersLease.name', priority: 1 },
    ],
    schema: {
      openAPIV3Schema: {
        type: 'object',
        description: 'Shows the rollouts of the workload that owns it, and takes signals for them.',
        properties: {
          spec: { type: 'object', default: {}, properties: { signal } },
          status: {
            type: 'object',
            // Without this default, kstatus (in Helm and Flux) would take a new object with no
            // status for a finished one.
            default: { observedGeneration: -1 },
            'x-kubernetes-preserve-unknown-fields': true,
            properties: {
              phase: string,
              message: string,
              run: described(string, 'The ID of the latest run, for spec.signal.run.'),
              observedGeneration: { ...integer, default: -1 },
              workloadGeneration: described(
                integer,
                'The generation of the workload that this status has caught up with.',
              ),
              conditions,
            },
          },
        },
      },
    },
  },
);

export const CRDS = {
  persistentpodstates: POD_STATE_CRD as Crd,
  rolloutpolicies: POLICY_CRD,
  rollouts: ROLLOUT_CRD,
};
