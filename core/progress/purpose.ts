/** What a run is for. */
export type Purpose =
  | { kind: 'rollout'; group?: string }
  | {
      kind: 'replace';
      /** Pod name to the UID of the pod that is to be replaced. */
      pods: Record<string, string>;
      /** By pod name: claim name to the UID of the claim that is to be deleted. */
      claims: Record<string, Record<string, string>>;
    }
  | { kind: 'release'; force: boolean };

/** All that differs between `rollout`, `replace` and `release`, which share one engine. */
export interface PurposePolicy {
  /** It moves pods to a new template, so `abort` has something to roll back. Others only stop. */
  changesTemplate: boolean;
  /** It keeps the controller from replacing pods, and hands the workload back at the end. */
  usesHold: boolean;
  /** If false, it only waits for restarts that are under way, and tidies up after earlier runs. */
  updatesPods: boolean;
  /** The only pods that it recreates, by name and UID. Absent: every pod on another template. */
  podsToReplace?: Record<string, string>;
  /** By pod name: the claims, by name and UID, that are deleted together with the pod. */
  claimsToDelete: Record<string, Record<string, string>>;
  /** It hands the workload back even if the controller will then replace pods. */
  forcesHandBack: boolean;
  /** The workloads of a group roll out one at a time. */
  group?: string;
}

export function purposePolicyOf(purpose: Purpose): PurposePolicy {
  switch (purpose.kind) {
    case 'rollout':
      return {
        changesTemplate: true,
        usesHold: true,
        updatesPods: true,
        claimsToDelete: {},
        forcesHandBack: false,
        group: purpose.group,
      };
    case 'replace':
      return {
        changesTemplate: false,
        usesHold: false,
        updatesPods: true,
        podsToReplace: purpose.pods,
        claimsToDelete: purpose.claims,
        forcesHandBack: false,
      };
    case 'release':
      return {
        changesTemplate: false,
        usesHold: true,
        updatesPods: false,
        claimsToDelete: {},
        forcesHandBack: purpose.force,
      };
  }
}
