/* `--local`: the command brings its own Temporal and worker. */
import type { Stayput } from '../client/stayput.js';
import { type Target, commandLineName } from '../core/api/target.js';
import { plainText } from '../core/api/text.js';
import { Kube } from '../kube/client.js';
import type { Intent, Session } from '../local/session.js';
import type { GlobalFlags, LocalFlags, LocalStayput, ViaFlags } from './flags.js';
import { addToCommands } from './view/commands.js';
import { printError } from './view/output.js';
import { shellQuoted } from './view/text.js';

type Flags = GlobalFlags & LocalFlags & ViaFlags & { by?: string };

export class Local implements LocalStayput {
  private readonly kube: Kube;
  private session?: Session;
  private target?: Target;
  private fail?: (why: Error) => void;

  constructor(private readonly flags: Flags) {
    // Every user can read a process's arguments, and `--patch` may have env values.
    process.title = 'stayput --local';
    this.kube = new Kube({ kubeconfig: flags.kubeconfig, context: flags.context });
  }

  /** Runs the command's handler, and cleans up. It fails at once if Temporal or its folder goes. */
  run(handler: () => Promise<number>): Promise<number> {
    return new Promise((resolve, reject) => {
      this.fail = reject;
      handler()
        .finally(() => this.close())
        .then(resolve, reject);
    });
  }

  async connect(target: Target | undefined, intent: Intent): Promise<Stayput> {
    const { flags, kube } = this;
    const { server, context } = kube.connection;
    const namespace = target ? `, namespace ${target.namespace}` : '';
    printError(plainText(`Cluster ${withoutUser(server)}, context ${context}${namespace}`));
    if (target) addToCommands(target, this.flagsForLater());
    const { openSession } = await import('../local/open-session.js');
    this.target = target;
    const { by: user, workerTimeout: workerTimeoutMs, prometheusUrl } = flags;
    this.session = await openSession(
      kube,
      { intent, target, user, workerTimeoutMs, prometheusUrl },
      { onProgress: (line) => printError(plainText(line)), onLost: (why) => this.fail?.(why) },
    );
    const { uiUrl } = this.session.addresses;
    if (intent !== 'ask') printError(`Temporal UI, while this command runs: ${uiUrl}`);
    return this.session.stayput;
  }

  async drive(): Promise<boolean> {
    return (await this.session?.drive()) === true;
  }

  private async close(): Promise<void> {
    const { session, target } = this;
    if ((await session?.close()) && target) {
      printError(
        `The run is open, and nothing drives it meanwhile: no pod is updated or watched. To drive it, run the same rollout again, or: stayput status ${commandLineName(target)} --watch`,
      );
    }
    this.kube.close();
  }

  /** What a later command needs in order to reach the same run. */
  private flagsForLater(): string[] {
    const { kubeconfig, context } = this.flags;
    return [
      ...(kubeconfig ? ['--kubeconfig', kubeconfig] : []),
      ...(context ? ['--context', context] : []),
    ].map((word) => shellQuoted(plainText(word)));
  }
}

function withoutUser(server: string): string {
  return server.replace(/^(https?:\/\/)[^/]*@/, '$1');
}
