// With a sandbox's variables set, and helm on the PATH, this installs the chart and then upgrades it:
//   npx tsx examples/child-workflow/run.ts examples/child-workflow/chart shop:1 shop:2
import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { Client } from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import * as activities from './activities.js';
import type { ship } from './workflows.js';

const [chart = '', ...images] = process.argv.slice(2);
const connection = await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS });
const taskQueue = 'shipping';
const workflowsPath = fileURLToPath(import.meta.resolve('./workflows.js'));
const worker = await Worker.create({ connection, taskQueue, workflowsPath, activities });

await worker.runUntil(async () => {
  for (const image of images) {
    const result = await new Client({ connection }).workflow.execute<typeof ship>('ship', {
      taskQueue,
      workflowId: `ship-${randomUUID()}`,
      args: [chart, image, process.env.STAYPUT_TASK_QUEUE ?? 'stayput'],
    });
    console.log(result);
  }
});
await connection.close();
