import { Command } from 'commander';
import { Refusal } from '../core/api/refusal.js';
import { type AddCommand, CATALOG } from './catalog.js';
import { type GlobalFlags, type LocalFlags, type ViaFlags, globalFlags } from './flags.js';
import type { Local } from './local.js';

type Flags = GlobalFlags & LocalFlags & ViaFlags;

const TEMPORAL_FLAGS = ['taskQueue', 'address', 'profile', 'codec', 'workerTimeout'];
/** These are refused, or a user would think that `worker -n a` limits the worker to a namespace. */
const UNUSED_GLOBALS: Record<string, string[]> = {
  demo: ['namespace', 'output', ...TEMPORAL_FLAGS],
  sandbox: ['namespace', ...TEMPORAL_FLAGS],
  survey: TEMPORAL_FLAGS,
  verify: TEMPORAL_FLAGS,
  install: TEMPORAL_FLAGS,
  certificates: TEMPORAL_FLAGS,
  worker: ['namespace', 'output', 'workerTimeout'],
  'temporal-proxy': ['namespace', 'output', 'taskQueue', 'profile', 'codec', 'workerTimeout'],
  fleet: ['namespace'],
};

/** What does the job of a command that needs Temporal. */
const INSTEAD: Record<string, string> = {
  rollout: 'change a managed workload with Helm or kubectl, and run stayput wait',
  undo: 'use helm rollback or kubectl rollout undo on a managed workload',
  history: 'use stayput status, or kubectl rollout history',
  replace: 'give the pod the label stayput.dev/replace=true',
  scale: 'use kubectl scale',
};

const FOOTER = `
TARGET is spelled as for kubectl: sts/cache, statefulset cache, ds/agent, deploy/web.
Exit 0: done as asked. 1: stalled, rolled back, superseded or unreachable.
2: bad input or refused, and nothing was written.`;

export function createProgram(
  name: string,
  version: string,
  onExit: (code: number) => void,
): Command {
  const program = globalFlags(new Command(name))
    .description('Durable in-place rollouts of StatefulSets, DaemonSets and Deployments.')
    .version(version)
    .configureHelp({ showGlobalOptions: true, subcommandTerm: (each) => each.name() })
    .configureOutput({ outputError: () => {} })
    .addHelpText('after', FOOTER)
    .exitOverride();

  const add: AddCommand = (word, operands, summary, load) => {
    const command = program.command(word).description(summary);
    if (/TARGET|NAME/.test(operands)) command.argument('[words...]');
    return command.usage(`${operands} [options]`.trim()).action(async () => {
      refuseUnusedGlobals(program, word);
      const handler = (await load())[word];
      const flags = command.optsWithGlobals<Flags>();
      const local = flags.local ? await localFor(program, command, flags) : undefined;
      if (!local) refuseVia(command, flags);
      if (!local) refuseLocalFlags(command, flags);
      const contextNamespace =
        flags.namespace === undefined ? await contextReader(flags) : undefined;
      const run = (): Promise<number> =>
        handler(command.args, { ...flags, local, contextNamespace } as never);
      onExit(await (local ? local.run(run) : run()));
    });
  };
  for (const [heading, addCommands] of Object.entries(CATALOG)) {
    program.commandsGroup(heading);
    addCommands(add);
  }
  return program.helpCommand(true);
}

/** Imported late, since the kubeconfig's parsers take as long to load as all that `status` needs. */
async function contextReader(flags: Flags): Promise<Flags['contextNamespace']> {
  const { namespaceOfContext } = await import('./context-namespace.js');
  return () => namespaceOfContext(flags);
}

function refuseUnusedGlobals(program: Command, command: string): void {
  const given = (key: string): boolean => program.getOptionValueSource(key) === 'cli';
  const key = UNUSED_GLOBALS[command]?.find(given);
  const flag = program.options.find((option) => option.attributeName() === key)?.long;
  if (!flag) return;
  const hint = command === 'worker' && key === 'namespace' ? ' Limit it with --namespaces.' : '';
  throw new Refusal(`${command} does not take ${flag}.${hint}`);
}

/** `--local` ignores variables such as TEMPORAL_ADDRESS, but refuses a flag such as `--address`. */
async function localFor(program: Command, command: Command, flags: Flags): Promise<Local> {
  const typed = (owner: Command, keys: string[]): string | undefined =>
    owner.options.find((option) => {
      const key = option.attributeName();
      return keys.includes(key) && owner.getOptionValueSource(key) === 'cli';
    })?.long;
  const flag =
    typed(program, ['taskQueue', 'address', 'profile', 'codec']) ?? typed(command, ['via']);
  if (flag) throw new Refusal(`--local has a Temporal of its own, so it takes no ${flag}.`);
  return new (await import('./local.js')).Local(flags);
}

/** Going to Temporal all the same could reach another cluster than the kubeconfig's. */
function refuseVia(command: Command, { via }: Flags): void {
  const needsTemporal = command.options.some(({ long, hidden }) => long === '--via' && hidden);
  if (via !== 'kubernetes' || !needsTemporal) return;
  const name = command.name();
  const asked =
    command.getOptionValueSource('via') === 'env' ? 'STAYPUT_VIA=kubernetes' : '--via kubernetes';
  const instead = INSTEAD[name] ? ` With only a kubeconfig, ${INSTEAD[name]}.` : '';
  throw new Refusal(
    `${name} needs Temporal, so it does not work with ${asked}. Give --via temporal.${instead}`,
  );
}

/** Through Temporal a command acts on the worker's cluster, so `--context` could only mislead. */
function refuseLocalFlags(command: Command, flags: Flags): void {
  const takes = (flag: string): boolean =>
    command.options.some(({ long, hidden }) => long === flag && !hidden);
  if (!takes('--local')) return;
  if (flags.prometheusUrl !== undefined) throw new Refusal('--prometheus-url needs --local.');
  if (flags.via === 'kubernetes' || (flags.kubeconfig ?? flags.context) === undefined) return;
  const ways = takes('--via') ? '--via kubernetes, or --local' : '--local';
  throw new Refusal(`--kubeconfig and --context need ${ways}.`);
}
