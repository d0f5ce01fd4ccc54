import http from 'node:http';
import { json } from 'node:stream/consumers';
import { z } from 'zod';
import { stages } from './faults.js';
import type { Simulator } from './simulator.js';

const commands = z.discriminatedUnion('do', [
  z.object({
    do: z.literal('hold'),
    stage: z.enum(stages),
    image: z.string(),
    pod: z.string().optional(),
  }),
  z.object({ do: z.literal('reach'), id: z.number(), count: z.number() }),
  z.object({ do: z.literal('release'), id: z.number() }),
  z.object({ do: z.literal('pullable'), image: z.string(), pullable: z.boolean() }),
  z.object({ do: z.literal('reset') }),
  z.object({ do: z.literal('unready'), pod: z.string(), lasting: z.boolean().optional() }),
  z.object({ do: z.literal('ready'), pod: z.string() }),
  z.object({ do: z.literal('crash'), pod: z.string(), container: z.string().optional() }),
]);

export type Command = z.infer<typeof commands>;

/** The HTTP side of `NodeControl`. */
export function controlServer(simulator: Simulator): http.Server {
  const { journal } = simulator;
  const serve = async (
    request: http.IncomingMessage,
    response: http.ServerResponse,
  ): Promise<void> => {
    const url = new URL(request.url ?? '', 'http://127.0.0.1');
    const namespace = url.searchParams.get('namespace') ?? undefined;
    const route = `${request.method} ${url.pathname}`;
    if (route === 'GET /journal') {
      response.flushHeaders();
      response.on(
        'close',
        journal.follow(namespace, (entry) => response.write(`${JSON.stringify(entry)}\n`)),
      );
    } else if (route === 'GET /sequence') {
      response.end(`${journal.newest(namespace)}`);
    } else if (route === 'POST /commands') {
      const command = commands.parse(await json(request));
      response.end(
        JSON.stringify((await execute(simulator, namespace ?? 'default', command)) ?? null),
      );
    } else {
      response.writeHead(404).end(`There is no ${route}.`);
    }
  };
  // Idle connections stay open, so that a client never sends into one that is just being closed.
  return http.createServer({ keepAliveTimeout: 0 }, (request, response) => {
    serve(request, response).catch((error: Error) => response.writeHead(400).end(error.message));
  });
}

function execute(simulator: Simulator, namespace: string, command: Command): unknown {
  const faults = simulator.faults(namespace);
  switch (command.do) {
    case 'hold':
      return faults.hold(command.stage, command.image, command.pod);
    case 'reach':
      return faults.reached(command.id, command.count);
    case 'release':
      return faults.release(command.id);
    case 'pullable':
      return faults.setPullable(command.image, command.pullable);
    case 'reset':
      return faults.reset();
    default:
      return injectFault(simulator, namespace, command);
  }
}

function injectFault(
  simulator: Simulator,
  namespace: string,
  command: Extract<Command, { do: 'ready' | 'unready' | 'crash' }>,
): void {
  const simulated = simulator.pod(namespace, command.pod);
  const name =
    ('container' in command && command.container) || simulated?.pod.spec.containers[0]?.name;
  const run = simulated?.runtime.running(name ?? '');
  if (!simulated || !run) {
    throw new Error(`${namespace}/${command.pod} has no such running container.`);
  }
  if (command.do === 'crash') return run.end(1);
  simulated.runtime.failing = command.do === 'unready' && command.lasting === true;
  run.setFailing(command.do === 'unready');
}
