// npm run bench:databases -- [--runs N] [--rolling N] [--faults N] [--drains N] [--scale-ins N] [--lanes N] [DATABASE...]
import { parseArgs } from 'node:util';
import { Client, Connection } from '@temporalio/client';
import pLimit from 'p-limit';
import { Stayput } from '../../client/stayput.js';
import { Kube } from '../../kube/client.js';
import type { Database } from '../../sandbox/databases/database.js';
import { Site } from '../../sandbox/databases/site.js';
import {
  type Outcome,
  byKubernetes,
  byStayput,
  specFor,
  underLoad,
} from '../../sandbox/databases/trial.js';
import { startSandbox } from '../../sandbox/index.js';
import { addNodes, drainInTurn, makeLastLead, manage, scaleInByOne } from './disruptions.js';
import { DATABASES, fetchProgramsOf } from './index.js';
import { withWorkerKilled } from './worker-kill.js';

const POD_START_MS = 2000;

const count = (fallback: number) => ({ type: 'string', default: `${fallback}` }) as const;
const { values, positionals } = parseArgs({
  options: {
    runs: count(20),
    rolling: count(20),
    faults: count(3),
    drains: count(5),
    'scale-ins': count(5),
    lanes: count(4),
  },
  allowPositionals: true,
});
const [runs = 0, rolling = 0, faults = 0, drains = 0, scaleIns = 0, lanes = 0] = [
  values.runs,
  values.rolling,
  values.faults,
  values.drains,
  values['scale-ins'],
  values.lanes,
].map(Number);
const names = positionals.length > 0 ? positionals : Object.keys(DATABASES);
if (
  names.some((name) => !Object.hasOwn(DATABASES, name)) ||
  !(Math.min(runs, rolling, faults, drains, scaleIns) >= 0 && lanes >= 1)
) {
  const all = Object.keys(DATABASES).join('|');
  console.error(
    `Usage: npm run bench:databases -- [--runs N] [--rolling N] [--faults N] [--drains N] [--scale-ins N] [--lanes N] [${all}]...`,
  );
  process.exit(2);
}

const sandbox = await startSandbox({ rights: ['exec'] });
const kube = new Kube({ kubeconfig: sandbox.kubeconfig });
const client = new Client({ connection: Connection.lazy({ address: sandbox.temporalAddress }) });
const stayputOn = (taskQueue: string): Stayput =>
  new Stayput(client, { taskQueue, workerTimeoutMs: 60_000 });
const stayput = stayputOn(sandbox.taskQueue);

interface Way {
  name: string;
  runs: number;
  endsOn: 'from' | 'to';
  /** Before the database is installed. Returns further variables for its pods. */
  prepare?(site: Site, database: Database): Promise<Record<string, string> | void>;
  /** Whether there is anything to measure for this database. */
  suits?(database: Database): boolean;
  run(site: Site, database: Database): Promise<Outcome>;
}

const hasRecipe = ({ options }: Database): boolean => options.recipe !== undefined;

/** Each is run on a managed workload, and on its twin. */
const DISRUPTIONS = ['managed', 'twin'].flatMap((side): Way[] => [
  {
    name: `Drains, ${side}`,
    runs: drains,
    endsOn: 'from',
    prepare: addNodes,
    async run(site, database) {
      if (side === 'managed') await manage(site, database);
      return underLoad(site, database, () => drainInTurn(sandbox, site, database));
    },
  },
  {
    name: `Scale-in, ${side}`,
    runs: scaleIns,
    endsOn: 'from',
    prepare: async (_, { members }) => ({ FIRST_LEADER: `${members - 1}` }),
    suits: hasRecipe,
    async run(site, database) {
      if (side === 'managed') await manage(site, database);
      await makeLastLead(site, database);
      return underLoad(site, database, () => scaleInByOne(site));
    },
  },
]);

const WAYS: Way[] = [
  {
    name: 'Stayput',
    runs,
    endsOn: 'to',
    run: (site, database) =>
      underLoad(site, database, () => byStayput(stayput, specFor(site, database))),
  },
  {
    name: 'Rolling update',
    runs: rolling,
    endsOn: 'to',
    run: (site, database) => underLoad(site, database, () => byKubernetes(site, database)),
  },
  {
    name: 'Stayput, worker killed',
    runs: faults,
    suits: hasRecipe,
    endsOn: 'to',
    run: (site, database) =>
      withWorkerKilled(sandbox, site.namespace, database, (taskQueue) =>
        underLoad(site, database, () => byStayput(stayputOn(taskQueue), specFor(site, database))),
      ),
  },
  {
    name: 'Stayput, bad release',
    runs: faults,
    suits: hasRecipe,
    endsOn: 'from',
    run(site, database) {
      const spec = {
        ...specFor(site, database, `${database.to}-crash`),
        onFailure: 'Rollback',
      } as const;
      return underLoad(site, database, () => byStayput(stayput, spec, { ending: 'RolledBack' }));
    },
  },
  ...DISRUPTIONS.sort((a, b) => a.name.localeCompare(b.name)),
];

let sites = 0;

async function trial(database: Database, way: Way, index: number): Promise<Outcome[]> {
  const site = new Site(kube, `db-${++sites}`, POD_START_MS);
  try {
    const env = await way.prepare?.(site, database);
    await site.open(database, { FIRST_LEADER: `${index % database.members}`, ...env });
    const outcome = await way.run(site, database);
    console.error(site.namespace, database.image, way.name, JSON.stringify(outcome));
    if (outcome.versions.join() === database[way.endsOn]) return [outcome];
    throw new Error(`It ended on ${outcome.versions.join(' and ')}.`);
  } catch (error) {
    console.error(site.namespace, database.image, way.name, error);
    process.exitCode = 1;
    return [];
  } finally {
    await site.close();
  }
}

function rowOf(name: string, way: Way, outcomes: Outcome[]): string {
  const all = (field: Exclude<keyof Outcome, 'versions'>): number[] =>
    outcomes.map((outcome) => outcome[field]).sort((a, b) => a - b);
  const sum = (numbers: number[]): number => numbers.reduce((a, b) => a + b, 0);
  const median = (numbers: number[]): number => numbers[numbers.length >> 1] ?? NaN;
  const gaps = all('longestGapMs').map((ms) => ms / 1000);
  const elections = all('elections');
  const cells = [
    name,
    way.name,
    `${outcomes.length} of ${way.runs}`,
    `${sum(all('lost'))} of ${sum(all('acknowledged'))}`,
    median(all('failed')),
    `${median(gaps).toFixed(2)} (${gaps.at(-1)?.toFixed(2)})`,
    [...new Set([elections[0], elections.at(-1)])].join(' to '),
    median(all('seconds')).toFixed(0),
  ];
  return `| ${cells.join(' | ')} |`;
}

try {
  console.log('| System | Way | Runs | Lost | Failed | Longest gap, s | Elections | Time, s |');
  console.log('|---|---|---|---|---|---|---|---|');
  for (const name of names) {
    const database = DATABASES[name] as Database;
    await fetchProgramsOf(database);
    // The ways take turns, so that each meets the same load from the others.
    const limit = pLimit(lanes);
    const ways = WAYS.filter((way) => way.runs > 0 && (way.suits?.(database) ?? true));
    const trials = ways.map((): Promise<Outcome[]>[] => []);
    for (let index = 0; index < Math.max(runs, rolling, faults, drains, scaleIns); index++) {
      for (const [at, way] of ways.entries()) {
        if (index < way.runs) trials[at]?.push(limit(trial, database, way, index));
      }
    }
    for (const [at, way] of ways.entries()) {
      const outcomes = (await Promise.all(trials[at] ?? [])).flat();
      console.log(rowOf(name, way, outcomes));
    }
  }
} finally {
  await client.connection.close();
  kube.close();
  await sandbox.stop();
}
