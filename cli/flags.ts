import { type Command, Option } from 'commander';
import type { Stayput } from '../client/stayput.js';
import type { Target } from '../core/api/target.js';
import type { Intent } from '../local/session.js';
import { duration, list, once, oneOf, shortValue } from './flag-values.js';

/** The Temporal server and worker that `--local` runs for one command. */
export interface LocalStayput {
  connect(target: Target | undefined, intent: Intent): Promise<Stayput>;
  /** Starts to move the run on. False if another command does that already. */
  drive(): Promise<boolean>;
}

export interface GlobalFlags {
  namespace?: string;
  output?: 'text' | 'json';
  taskQueue?: string;
  address?: string;
  profile?: string;
  codec?: string;
  workerTimeout?: number;
  /** Set for `--local`, in place of the flag's value. */
  local?: LocalStayput;
  /** Reads the namespace of the kubeconfig's context. Absent if the user gave `-n`. */
  contextNamespace?: () => string | undefined;
}

export interface LocalFlags {
  kubeconfig?: string;
  context?: string;
  prometheusUrl?: string;
}

export interface ChangeFlags {
  filename?: string;
  spec?: string;
  image?: string[];
  patch?: string;
  restart?: boolean;
  workloadOnly?: boolean;
}

/** The values are as typed. The spec's schema validates them, as it does a file's. */
export interface BudgetFlags {
  maxUnavailable?: string;
  minReady?: string;
  timeout?: string;
  pin?: string;
  drain?: string;
  allowOwned?: boolean;
  recipe?: string;
  ignoreWorkloadOptions?: boolean;
  allowRemoval?: boolean;
  reason?: string;
}

export interface PaceFlags extends BudgetFlags {
  strategy?: string;
  steps?: string[];
  onFailure?: string;
  rollback?: string;
  prePull?: boolean;
  skip?: string[];
  after?: string[];
  restartInPlace?: boolean;
  skipInit?: string[];
  keepEmptyDirs?: string[];
  restartAnnotation?: string[];
  liveAnnotation?: string[];
  takeOver?: boolean;
}

export interface ViaFlags {
  via?: 'temporal' | 'kubernetes';
  kubeconfig?: string;
  context?: string;
}

export interface FollowFlags {
  detach?: boolean;
  until?: 'waiting';
}

export function globalFlags(program: Command): Command {
  return program
    .option(
      '-n, --namespace <name>',
      "the workload's namespace (default: the file's, else the kubeconfig's)",
      shortValue,
    )
    .option('-o, --output <format>', 'text or json', oneOf('text', 'json'))
    .option(
      '--task-queue <name>',
      "the cluster's task queue (env STAYPUT_TASK_QUEUE, default: stayput)",
    )
    .option(
      '--address <host:port>',
      "Temporal's address (env TEMPORAL_ADDRESS, default: localhost:7233)",
    )
    .option('--profile <name>', "a profile in Temporal's configuration (env TEMPORAL_PROFILE)")
    .option('--codec <module>', 'a module that exports a PayloadCodec (env STAYPUT_CODEC)')
    .addOption(
      new Option('--worker-timeout <duration>', 'how long a worker has to answer (default: 5s)')
        .env('STAYPUT_WORKER_TIMEOUT')
        .argParser(duration),
    );
}

export function changeFlags(command: Command): Command {
  return command
    .optionsGroup('What to change:')
    .option('--image <name=image...>', 'new images, by container name')
    .option('--patch <json>', 'a strategic merge patch of the workload')
    .option('--restart', 'restart every pod')
    .option('-f, --filename <file>', 'a manifest of the whole workload, or - for stdin', once)
    .option('--workload-only', "the file's ConfigMaps and Secrets have been applied")
    .option('--spec <file>', 'a rollout spec, or - for stdin; flags override it', once);
}

export function paceFlags(command: Command): Command {
  command
    .optionsGroup('How:')
    .option('--strategy <strategy>', 'InPlaceIfPossible (default), InPlaceOnly or Recreate')
    .option('--steps <steps>', 'partitions, pauses and timers, as 1,pause,25%,10m', list)
    .option('--on-failure <action>', 'Pause (default) or Rollback')
    .option('--rollback <policy>', 'Allowed (default), or Never: no pod is moved back')
    .option('--pre-pull', 'pull new images before any pod goes down')
    .option('--skip <pods>', "pods, or a DaemonSet's nodes, to leave out", list)
    .option('--after <names>', 'workloads of the namespace that must be up to date first', list)
    .option('--restart-in-place', 'allow restarting a container by setting its image to its digest')
    .option('--allow-removal', "proceed even if a DaemonSet's pods will leave some nodes at once")
    .option('--skip-init <names>', 'init containers that need not run again', list)
    .option('--keep-empty-dirs <names>', 'containers whose emptyDirs hold no stale config', list)
    .option('--restart-annotation <keys>', 'annotations that need a restart, not a new pod', list)
    .option('--live-annotation <keys>', 'annotations that need no restart', list);
  return budgetFlags(command);
}

export function ignoreOptionsFlag(command: Command): Command {
  return command.option(
    '--ignore-workload-options',
    'take no option from its annotation or policy',
  );
}

export function budgetFlags(command: Command): Command {
  return ignoreOptionsFlag(command.optionsGroup('How:'))
    .option('--recipe <name>', 'redis-sentinel, redis-cluster, etcd or patroni')
    .option('--max-unavailable <n>', "count or percent (default: the workload's own, else 1)")
    .option('--min-ready <duration>', 'how long a pod must stay ready (default: minReadySeconds)')
    .option('--timeout <duration>', 'how long a pod may take, or be blocked (default: 10m)')
    .option('--pin <policy>', 'return pods to their nodes: Preferred, Required or None')
    .option('--drain <duration>', 'from leaving its Services to a restart (default: 1s)')
    .option('--allow-owned', 'proceed even if an operator controls the workload')
    .option('--reason <text>', 'why, as shown in history')
    .optionsGroup('Options:');
}

export function detachFlag(command: Command): Command {
  return command.option('--detach', 'return once the run has been accepted');
}

export function yesFlag(command: Command): Command {
  return command.option('-y, --yes', 'delete the listed claims without asking');
}

export function untilFlag(command: Command): Command {
  return command.option('--until <waiting>', 'return at the next pause or timer', oneOf('waiting'));
}

export function kubeconfigFlags(command: Command): Command {
  return command
    .option('--kubeconfig <file>', "the kubeconfig (default: kubectl's, else in-cluster)")
    .option('--context <name>', "the kubeconfig's context (default: the current one)");
}

export function localFlags(command: Command): Command {
  if (!command.options.some(({ long }) => long === '--kubeconfig')) kubeconfigFlags(command);
  return command
    .option('--local', 'use the kubeconfig, with a Temporal and a worker of its own')
    .option('--prometheus-url <url>', 'with --local: the Prometheus server that checks query');
}

export function takeOverFlag(command: Command): Command {
  return command.option('--take-over', 'even if another installation holds the workload');
}

/** The namespace of a target that is typed: `-n`, else the kubeconfig's. */
export function namespaceIn({ namespace, contextNamespace }: GlobalFlags): string | undefined {
  return namespace ?? contextNamespace?.();
}

function viaOption(description: string): Option {
  return new Option('--via <way>', description)
    .env('STAYPUT_VIA')
    .argParser((text) => (text === '' ? 'temporal' : oneOf('temporal', 'kubernetes')(text)));
}

export function viaFlags(command: Command): Command {
  return kubeconfigFlags(
    command.addOption(viaOption('temporal (default), or kubernetes: needs only a kubeconfig')),
  );
}

/** The command reads `--via` only in order to refuse `kubernetes`, so its help leaves that out. */
export function temporalOnlyFlag(command: Command): Command {
  return command.addOption(viaOption('temporal').hideHelp());
}
