import { Client, Connection } from '@temporalio/client';
import { NativeConnection } from '@temporalio/worker';
import { expect, inject, test } from 'vitest';
import { findRuns } from '../../client/runs.js';
import { Temporal } from '../../client/temporal.js';

test.for([
  ['a client', Connection],
  ['a worker', NativeConnection],
] as const)('a request that Temporal rejects gives the cause to %s', async ([, kind], context) => {
  const connection = await kind.connect({ address: inject('temporalAddress') });
  context.onTestFinished(() => connection.close());
  const temporal = new Temporal(new Client({ connection }), 'stayput', 5000);
  await expect(findRuns(temporal, "NoSuchAttribute = 'x'", 1, () => true)).rejects.toThrow(
    /^Temporal rejected the request: invalid .*NoSuchAttribute/,
  );
});
