// npm run bench -- [--runs N] [--workloads N,N...] [--main FILE] [SCENARIO...]
import { cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { many, paused } from './at-rest.js';
import { burst } from './burst.js';
import { medium, serial, wide } from './comparisons.js';
import { describeUsage } from './cpu.js';
import { failover } from './failover.js';
import { row } from './figures.js';
import { Rig, type Scenario } from './rig.js';
import { large } from './scale.js';
import { traffic } from './traffic.js';

const { values, positionals } = parseArgs({
  options: {
    runs: { type: 'string', default: '3' },
    workloads: { type: 'string', default: '300,1000' },
    main: { type: 'string' },
  },
  allowPositionals: true,
});
const runs = Number(values.runs);
const counts = values.workloads.split(',').map(Number);

const scenarios: Record<string, Scenario[]> = {
  paused: [paused],
  failover: [failover],
  serial: [serial],
  medium: [medium],
  wide: [wide],
  large: [large],
  many: [many],
  traffic: [traffic],
  burst: counts.map(burst),
};

const isCount = (value: number): boolean => Number.isInteger(value) && value > 0;
const names = positionals.length > 0 ? positionals : Object.keys(scenarios);
if (!names.every((name) => Object.hasOwn(scenarios, name)) || ![runs, ...counts].every(isCount)) {
  const choices = Object.keys(scenarios).join('|');
  console.error(
    `Usage: npm run bench -- [--runs N] [--workloads N,N...] [--main FILE] [${choices}]...`,
  );
  process.exit(2);
}

// Node 20 parses that whole file at every start, whatever the program.
delete process.env.NODE_EXTRA_CA_CERTS;
const machine = `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
for (const [index, scenario] of names.flatMap((name) => scenarios[name] ?? []).entries()) {
  const rig = await Rig.start(values.main);
  try {
    if (index === 0) {
      console.log(
        `${machine}, Node ${process.version}, Kubernetes ${rig.sandbox.kubernetesVersion}`,
      );
      console.log('\n| Work | Measured |\n|---|---|');
    }
    for await (const figure of scenario(rig, runs)) console.log(row(figure));
    for (const [work, used] of rig.profiles) {
      console.log(row({ work: `${work}: CPU seconds`, measured: describeUsage(used) }));
    }
  } finally {
    await rig.stop();
  }
}
