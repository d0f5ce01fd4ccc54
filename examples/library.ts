// A canary from TypeScript. With a sandbox's variables set: npx tsx examples/library.ts cache:3
import { type SpecInput, connect } from 'stayput';

const spec: SpecInput = {
  target: { kind: 'StatefulSet', name: 'cache' },
  change: { images: { app: process.argv[2] ?? 'cache:3' } },
  steps: [1, 'pause'],
};

const stayput = await connect();
try {
  for (const { name, method, why } of (await stayput.plan(spec)).pods) {
    console.log(`${name}: ${method}, for ${why}`);
  }
  const started = await stayput.start(spec);
  const canary = await stayput.follow(started, { until: 'waiting' });
  if (canary.phase === 'Waiting') {
    await stayput.signal(spec.target, 'advance', { step: canary.step });
  }
  const { phase, message } = await stayput.follow(started);
  console.log(`${phase}: ${message}`);
  if (phase !== 'Succeeded') process.exitCode = 1;
} finally {
  await stayput.close();
}
