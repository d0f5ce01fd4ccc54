import type * as k8s from '@kubernetes/client-node';

/** The client library's types as JSON, in which timestamps are strings. */
export type Wire<T> = T extends Date
  ? string
  : T extends (infer Item)[]
    ? Wire<Item>[]
    : T extends object
      ? { [Key in keyof T]: Wire<T[Key]> }
      : T;

export type Metadata = Wire<k8s.V1ObjectMeta> & {
  name: string;
  uid: string;
  resourceVersion: string;
  creationTimestamp: string;
};

/** An object that the API server returned. */
export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: Metadata;
}

export type Stored<T> = Omit<Wire<T>, 'metadata'> & KubeObject;
type WithSpec<T extends { spec?: unknown }> = Stored<T> & { spec: NonNullable<Wire<T['spec']>> };

export type Pod = WithSpec<k8s.V1Pod>;
export type Node = Stored<k8s.V1Node>;
export type Claim = WithSpec<k8s.V1PersistentVolumeClaim>;
export type StatefulSet = WithSpec<k8s.V1StatefulSet>;
export type DaemonSet = WithSpec<k8s.V1DaemonSet>;
export type Deployment = WithSpec<k8s.V1Deployment>;
export type ReplicaSet = WithSpec<k8s.V1ReplicaSet>;
export type ControllerRevision = Stored<k8s.V1ControllerRevision>;
export type DisruptionBudget = WithSpec<k8s.V1PodDisruptionBudget>;
export type Workload = StatefulSet | DaemonSet | Deployment;

export type Service = Stored<k8s.V1Service>;
export type EndpointSlice = Stored<k8s.V1EndpointSlice>;
export type Role = Stored<k8s.V1Role>;

export type RoleBinding = Stored<k8s.V1RoleBinding>;
export type Condition = Wire<k8s.V1Condition>;

export interface RolloutPolicy extends KubeObject {
  spec?: { selector?: LabelSelector; priority?: number; rollout?: object };
  status?: PolicyStatus;
}

export interface PolicyStatus {
  selected: number;
  /** As they are typed after a command. */
  workloads: string[];
  conditions: (Condition & { observedGeneration?: number })[];
}

/** A workload, with what other objects say about it. */
export interface ObservedWorkload<W extends Workload = Workload> {
  workload: W;
  /** The Role that marks the workload as guarded and stores its hold, if it is in force. */
  guard?: Role;
  /** The policies of its namespace. */
  policies?: RolloutPolicy[];
  /** The task queues on which the worker lets a policy's hooks run. Absent: any. */
  policyQueues?: string[];
}

export type Template = Wire<k8s.V1PodTemplateSpec>;
export type PodSpec = Wire<k8s.V1PodSpec>;
export type Container = Wire<k8s.V1Container>;
export type ContainerStatus = Wire<k8s.V1ContainerStatus>;
export type Resources = Wire<k8s.V1ResourceRequirements>;
export type Toleration = Wire<k8s.V1Toleration>;
export type LabelSelector = Wire<k8s.V1LabelSelector>;
