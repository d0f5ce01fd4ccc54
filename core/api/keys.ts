/** Every label, annotation and condition that Stayput reads or writes on other people's objects. */
export const KEYS = {
  hold: 'stayput.dev/hold',
  record: 'stayput.dev/update',
  /** A fencing token: writing a new one makes every write that was decided earlier fail. */
  stamp: 'stayput.dev/stamp',
  gate: 'stayput.dev/serving',
  /** The condition that keeps a pod unready until the containers that it lists are replaced. */
  draining: 'stayput.dev/draining',
  /** Makes a workload managed, and holds its options. */
  rollout: 'stayput.dev/rollout',
  handled: 'stayput.dev/handled',
  /** On a guard's Role: the key of the template that pods ran before the last rollout. */
  previous: 'stayput.dev/previous',
  /** On a guard's Role and what else an installation owns: the installation's name. */
  guard: 'stayput.dev/guard',
  /** On the Role of a guard that has been lifted, to tell it from one that was never in force. */
  lifted: 'stayput.dev/lifted',
  /** On the Role and RoleBinding of a guard that a command made, and removes at its hand-back. */
  temporary: 'stayput.dev/temporary',
  /** On a StatefulSet that a command's guard has parked: the partition, and its own strategy. */
  parked: 'stayput.dev/parked',
  /** On a guarded pod that its controller may delete, as for scaling in. */
  removable: 'stayput.dev/removable',
  /** On a member: what its eviction or scale-in waits for, and whether it has the turn. */
  disruption: 'stayput.dev/disruption',
  /** On an Eviction that a rollout has checked itself, so that it is not sent to the webhook. */
  checked: 'stayput.dev/checked',
  /** Set and at once removed, so that a controller in back-off looks at its workload again. */
  wake: 'stayput.dev/wake',
  replace: 'stayput.dev/replace',
  keepVolumes: 'stayput.dev/keep-volumes',
  retention: 'stayput.dev/when-scaled',
  pinnedTo: 'stayput.dev/pinned-to',
  probeFor: 'stayput.dev/probe-for',
  /** The webhook puts it on a dry run's pod, to show that it answers. */
  answered: 'stayput.dev/answered',
  prePull: 'stayput.dev/pre-pull',
  /** On a StatefulSet: the values of immutable fields that a write asked for, and the webhook put back. */
  wanted: 'stayput.dev/wanted',
  /** The finalizer that keeps a StatefulSet object there until its successor can be created. */
  replacing: 'stayput.dev/replacing',
  snapshot: 'stayput.dev/snapshot',
  signature: 'stayput.dev/signature',
  restartedAt: 'kubectl.kubernetes.io/restartedAt',
} as const;
