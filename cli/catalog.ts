import type { Command } from 'commander';
import { count, duration, list, once, oneOf, port, positive, repeated } from './flag-values.js';
import {
  budgetFlags,
  changeFlags,
  detachFlag,
  ignoreOptionsFlag,
  kubeconfigFlags,
  localFlags,
  paceFlags,
  takeOverFlag,
  temporalOnlyFlag,
  untilFlag,
  viaFlags,
  yesFlag,
} from './flags.js';

/** Commander has parsed the flags already, so each handler declares the type of its own. */
export type Handler = (words: string[], flags: never) => Promise<number>;

export type AddCommand = <Name extends string>(
  name: Name,
  operands: string,
  summary: string,
  load: () => Promise<Record<NoInfer<Name>, Handler>>,
) => Command;

/** The sandbox is built on the product, so the command knows only where its entry point is. */
const SANDBOX_ENTRY = new URL('../sandbox/commands/index.js', import.meta.url).href;

// Commands are imported when they run, so that `--help` and `status` start quickly.
const load = {
  sandbox: (): Promise<Record<'demo' | 'sandbox', Handler>> => import(SANDBOX_ENTRY),
  survey: () => import('./commands/survey.js'),
  plan: () => import('./commands/plan.js'),
  rollout: () => import('./commands/rollout.js'),
  signals: () => import('./commands/signals.js'),
  observe: () => import('./commands/observe.js'),
  wait: () => import('./commands/wait.js'),
  pods: () => import('./commands/pods.js'),
  recipe: () => import('./commands/recipe.js'),
  pins: () => import('./commands/pins.js'),
  verify: () => import('./commands/verify.js'),
  worker: () => import('./commands/worker.js'),
};

/** Every command and its flags, under its heading in `--help`. */
export const CATALOG: Record<string, (add: AddCommand) => void> = {
  'Try it:': (add) => {
    const demo = add('demo', '', 'Run a short canary in a sandbox', load.sandbox);
    demo.option('--database', "upgrade a real Redis under load, beside Kubernetes' own update");
    demo.option('--keep', 'keep the sandbox up afterwards, until Ctrl-C');
    const sandbox = add('sandbox', '', 'Run a local cluster, Temporal and a worker', load.sandbox);
    sandbox.option('--no-sample', 'leave out the sample StatefulSet');
    sandbox.option('--rights <names>', "the chart's optional rights, such as exec,logs", list);
    const survey = add(
      'survey',
      '',
      'Count past changes that could have gone in place',
      load.survey,
    );
    kubeconfigFlags(survey.option('-A, --all-namespaces', 'in every namespace'));
    const verify = add(
      'verify',
      '',
      'Check that a node of yours does what Stayput needs',
      load.verify,
    )
      .option('--node <name>', 'the node (default: the first that is ready and has no taint)')
      .option('--skip <names>', 'leave out these checks, such as guard,webhook,rollout', list)
      .option('--from-image <image>', 'BusyBox, for the pods to start with', 'busybox:1.36')
      .option('--to-image <image>', 'another version of BusyBox', 'busybox:1.37')
      .option('--exec-time <duration>', 'how long the silent command runs (default: 70s)', duration)
      .option('--timeout <duration>', 'for each thing that a check awaits (default: 1m)', duration);
    kubeconfigFlags(verify);
  },

  'Roll out:': (add) => {
    const plan = add('plan', '[TARGET]', 'Show what a rollout would do', load.plan);
    const rollout = add('rollout', '[TARGET]', 'Update pods, in place if possible', load.rollout);
    const undo = add('undo', 'TARGET', 'Roll out an earlier revision', load.rollout);
    const fleet = add('fleet', '-f FILE', 'Roll out many workloads in waves', load.rollout);
    add('recipe', '[NAME]', "Print a recipe's options, or list the recipes", load.recipe);
    viaFlags(plan);
    [rollout, undo, fleet].forEach(temporalOnlyFlag);
    [plan, rollout].forEach(changeFlags);
    undo.option('--to-revision <n>', 'as history lists it (default: the previous one)', count);
    fleet.requiredOption('-f, --filename <file>', 'the fleet, or - for stdin', once);
    fleet.option('--plan', 'show what it would do, and start nothing');
    // `plan` takes all of a rollout's flags, so that a user can swap one command for the other.
    for (const command of [plan, rollout, undo]) {
      paceFlags(command).option('--supersede', 'replace the rollout that is running');
      localFlags(takeOverFlag(command));
    }
    [plan, rollout, undo, fleet].map(detachFlag).forEach(untilFlag);
  },

  'Signal the rollout of a workload, or fleet/NAME:': (add) => {
    const commands = [
      add('pause', 'TARGET', 'Start no more pods', load.signals),
      add('resume', 'TARGET', 'Undo a pause', load.signals),
      add('advance', 'TARGET', 'Continue after a pause, a timer or a stall', load.signals)
        .option('--step <n>', 'only at this step, so that sending it twice is safe', count)
        .option('--to <n>', 'go to this count or percent of pods, and wait there'),
      add('abort', 'TARGET', 'Roll back', load.signals),
    ];
    for (const command of commands) {
      command.option('--reason <text>', 'why, as shown in history');
      command.option('--by <name>', 'who (env STAYPUT_USER, default: your login name)');
      localFlags(viaFlags(command));
    }
  },

  'Inspect:': (add) => {
    const status = add('status', 'TARGET', 'Show the latest rollout', load.observe);
    status.option('-w, --watch', 'follow it until it ends');
    const wait = add('wait', '[TARGET...]', 'Follow the rollout of the present template', load.wait)
      .option('-l, --selector <selector>', 'every workload with these labels', once)
      .option('--release <name>', 'every workload of this Helm release', once);
    untilFlag(wait).option('--timeout <duration>', 'give up after this long, and exit 1', duration);
    const history = add('history', 'TARGET', 'List revisions and past rollouts', load.observe);
    const ui = add('ui', 'TARGET', 'Serve the Temporal UI of --local, until Ctrl-C', load.observe);
    const listing = add('list', '', 'List the rollouts of this task queue', load.observe)
      .option('--running', 'only those that have not ended')
      .option('--all', 'earlier runs too, not only the latest of each workload')
      .option('--limit <n>', 'at most this many (default: 100)', count)
      .option('-A, --all-namespaces', 'in every namespace');
    [status, wait, listing].forEach(viaFlags);
    temporalOnlyFlag(history);
    [status, wait, history, ui].forEach(localFlags);
  },

  'Manage pods:': (add) => {
    const scale = add('scale', 'TARGET', 'Scale out in growing batches, or in', load.pods)
      .requiredOption('--replicas <n>', 'how many pods', count)
      .option('--timeout <duration>', 'how long each batch may take (default: 10m)')
      .option('--allow-owned', 'proceed even if an operator controls the workload');
    const replace = add('replace', 'TARGET POD...', 'Recreate pods within the budget', load.pods);
    replace.option('--volumes <keep|fresh>', "fresh deletes the pods' claims (default: keep)");
    budgetFlags(replace);
    const release = add(
      'release',
      'TARGET',
      'Hand a held workload back to its controller',
      load.pods,
    )
      .option('--force', 'even if its own controller will then replace pods')
      .option('--timeout <duration>', 'how long to wait for its controller (default: 10m)');
    ignoreOptionsFlag(scale);
    [scale, replace].forEach(yesFlag);
    takeOverFlag(release);
    [scale, replace, release].map(detachFlag).forEach(localFlags);
    const pin = add('pin', 'TARGET', 'Keep pods on their nodes', load.pins);
    pin.option('--policy <policy>', 'Preferred (default) or Required');
    const unpin = add(
      'unpin',
      'TARGET [POD...]',
      'Remove the pins of some pods, or of all',
      load.pins,
    );
    [scale, replace, release, pin, unpin].forEach(temporalOnlyFlag);
  },

  'Run Stayput:': (add) => {
    const levels = oneOf('debug', 'info', 'warn', 'error');
    const worker = add('worker', '', 'Run a worker for one cluster', load.worker)
      .option('--namespaces <names>', 'refuse workloads in any other namespace', list)
      .option('--allow-exec', 'allow exec hooks')
      .option('--prometheus-url <url>', 'the Prometheus server that checks query')
      .option(
        '--prometheus-header <header>',
        '"Name: value" (env STAYPUT_PROMETHEUS_HEADERS)',
        repeated,
      )
      .option('--prometheus-token-file <file>', 'a bearer token, read again for each query')
      .option('--prometheus-ignore-warnings', 'accept query results that come with warnings')
      .option('--notify-url <url>', 'where to post notifications (env STAYPUT_NOTIFY_URL)')
      .option('--ui-url <url>', "the Temporal UI's address, for links (env STAYPUT_UI_URL)")
      .option('--webhook-port <port>', 'serve the webhook for new pods', port)
      .option('--webhook-host <host>', 'the address that the webhook listens on')
      .option('--webhook-cert-dir <dir>', "the directory of the webhook's tls.crt and tls.key")
      .option('--health-port <port>', 'serve /healthz, /readyz and /metrics', port)
      .option('--health-host <host>', 'the address that the health server listens on')
      .option('--no-watch', 'do not start runs because of annotations or labels')
      .option('--no-guard', 'guard no workload, and ignore RolloutPolicies')
      .option('--probe-namespace <name>', "where to test the guard, and keep the workers' Lease")
      .option('--max-rollouts <count>', 'how many may be at work at once (default: 20)', positive)
      .option(
        '--orphan-after <duration>',
        'how long a deleted workload has to return (default: 1m)',
        duration,
      )
      .option('--policy-queues <names>', "task queues that a RolloutPolicy's hooks may use", list)
      .option('--wait-for-temporal <duration>', 'at the start, give up after this long', duration)
      .option('--log-level <level>', 'debug, info (default), warn or error', levels);
    const install = add(
      'install',
      '',
      'Set up the CRDs, the guard and, if asked, pins',
      load.worker,
    )
      .option('--webhook-url <url>', 'the URL of a worker that runs outside the cluster')
      .option('--cert-dir <dir>', 'where to keep the certificate for that worker')
      .option('--service <name>', 'the Service, in namespace -n, of workers inside the cluster');
    const uninstall = add('uninstall', '', 'Remove the guard and its marks', load.worker)
      .option('--force', 'even if Kubernetes will then replace pods')
      .option('--dry-run', 'only check that no guarded workload is unfinished or rolled back')
      .option('--marks-only', "do nothing unless the guard's admission policies are gone already")
      .option('--namespaces <names>', 'look for marks only in these', list);
    const certificates = add(
      'certificates',
      '',
      "Make the chart's missing certificates",
      load.worker,
    )
      .option('--service <name>', "the workers' Service in namespace -n, for the webhook's")
      .option('--temporal-service <name>', "the Service of the chart's Temporal, for its own");
    kubeconfigFlags(certificates);
    add('temporal-proxy', '', "Admit only the workers to the chart's Temporal", load.worker)
      .requiredOption('--cert-dir <dir>', 'the directory of ca.crt, tls.crt and tls.key')
      .requiredOption('--port <port>', 'the port to listen on', port)
      .option('--host <host>', 'the address to listen on (default: loopback)');
    for (const command of [worker, install, uninstall]) {
      command.option(
        '--guard-name <name>',
        'tells installations in one cluster apart (default: stayput)',
      );
      kubeconfigFlags(command);
    }
  },
};
