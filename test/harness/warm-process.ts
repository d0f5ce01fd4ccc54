import { type ChildProcess, fork } from 'node:child_process';
import { tmpdir } from 'node:os';
import { built } from '../../local/processes/built.js';
import { Processes } from '../../local/processes/processes.js';
import type { Launch, Stream } from './command.js';

const MAIN = new URL('warm-process-main.js', import.meta.url);
const EXIT_MARK = /\0exit (\d+)\0/;
const STREAMS = ['stdout', 'stderr'] as const;
/** The optimising compiler takes more time than it saves in a run of a few seconds. */
const NODE_FLAGS = ['--no-opt', '--no-flush-bytecode', '--min-semi-space-size=8'];

/** Commands load far fewer modules than workers, and those with `--local` load both sets. */
const idle = {
  worker: new Set<ChildProcess>(),
  command: new Set<ChildProcess>(),
  local: new Set<ChildProcess>(),
};
let processes: Processes | undefined;

/**
 * Runs `stayput` in a process that an earlier run has left idle, since starting Node and loading
 * the modules is most of what a command costs. Each run has the process to itself, and signals
 * reach it as they would any other.
 */
export function inWarmProcess(args: string[], env: NodeJS.ProcessEnv): Launch {
  return (onOutput) => {
    const kind = args.includes('--local') ? 'local' : 'command';
    const pool = idle[args[0] === 'worker' ? 'worker' : kind];
    const [child = startProcess(pool)] = pool;
    pool.delete(child);
    child.send({ args, env: { ...process.env, ...env } });
    let running = true;
    const outputs = STREAMS.map((stream) => readUntilExit(child, stream, onOutput));
    const ended = new Promise<number | null>((resolve) => {
      child.once('close', resolve);
      void Promise.all(outputs).then(([code]) => {
        child.off('close', resolve);
        resolve(code ?? null);
      });
    }).finally(() => (running = false));
    child.once('message', () => void ended.then(() => child.connected && pool.add(child)));
    return { pid: child.pid, ended, kill: (signal) => void (running && child.kill(signal)) };
  };
}

function startProcess(pool: Set<ChildProcess>): ChildProcess {
  const child = fork(MAIN, [built('cli/main.js')], {
    execArgv: NODE_FLAGS,
    env: { ...process.env, NODE_EXTRA_CA_CERTS: '' },
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
  });
  processes ??= new Processes(tmpdir());
  child.once('exit', processes.adopt(child.pid as number));
  child.once('exit', () => pool.delete(child));
  return child;
}

/** Resolves with the exit code, when the run has written its last to that stream. */
function readUntilExit(child: ChildProcess, stream: Stream, onOutput: Parameters<Launch>[0]) {
  return new Promise<number>((resolve) => {
    let held = '';
    child[stream]?.setEncoding('utf8').on('data', function read(chunk: string) {
      const text = held + chunk;
      const [output = '', code] = text.split(EXIT_MARK);
      // A chunk may end in the middle of the mark.
      held = code === undefined ? (/\0[exit \d]*$/.exec(output)?.[0] ?? '') : '';
      onOutput(stream, output.slice(0, output.length - held.length));
      if (code === undefined) return;
      child[stream]?.off('data', read);
      resolve(Number(code));
    });
  });
}
