import { join } from 'node:path';
import { readFile, writeFile } from 'node:fs/promises';
import { parse, stringify } from 'yaml';
import type { KubeObject, Template } from '../../../core/objects/objects.js';
import { Watch } from '../../../kube/watch.js';
import type { Outcome } from '../../harness/command.js';
import { type Cluster, path } from '../../harness/index.js';

export type Job = KubeObject & {
  spec: { template: Required<Template> };
  status?: { startTime?: string };
};

/** A kubeconfig with a token of that service account of the test's namespace. */
export async function kubeconfigOf(cluster: Cluster, account: string): Promise<string> {
  const config = parse(await readFile(cluster.sandbox.kubeconfig, 'utf8'));
  config.users[0].user = { token: (await cluster.kubectl('create', 'token', account)).trim() };
  const file = join(cluster.sandbox.dir, `${account}-${crypto.randomUUID()}.kubeconfig`);
  await writeFile(file, stringify(config));
  return file;
}

/** Does a kubelet's part for a Job, once admission has accepted its pod. */
export async function runJob(cluster: Cluster, { spec: { template } }: Job): Promise<Outcome> {
  const pod = { ...template, metadata: { ...template.metadata, generateName: 'job-' } };
  await cluster.kube.create(path('pods', cluster.namespace), pod, { query: { dryRun: 'All' } });
  const env = { KUBECONFIG: await kubeconfigOf(cluster, template.spec.serviceAccountName!) };
  return cluster.stayput(template.spec.containers[0]!.args!, { env, namespace: false });
}

/** Runs each Job that appears during `work`, and ends it as the Job controller would. */
export async function withJobs<T>(cluster: Cluster, work: () => Promise<T>) {
  const jobs = `/apis/batch/v1/namespaces/${cluster.namespace}/jobs`;
  const runs: Promise<Outcome>[] = [];
  const run = async (job: Job): Promise<Outcome> => {
    const outcome = await runJob(cluster, job).catch((error: Error) => ({
      code: 1,
      stdout: '',
      stderr: error.message,
    }));
    const now = new Date().toISOString();
    const [types, rest] =
      outcome.code === 0
        ? [['SuccessCriteriaMet', 'Complete'], { succeeded: 1, completionTime: now }]
        : [['FailureTarget', 'Failed'], { failed: 1 }];
    const conditions = types.map((type) => ({ type, status: 'True' }));
    const status = { startTime: now, conditions, ...rest };
    await cluster.kube.patch(`${jobs}/${job.metadata.name}/status`, { status });
    return outcome;
  };
  const watch = new Watch<Job>(cluster.kube, jobs, {
    onChange: (job, before) => {
      const isNew = job && job.metadata.uid !== before?.metadata.uid && !job.status?.startTime;
      if (isNew) runs.push(run(job));
    },
  });
  try {
    await watch.ready;
    return { result: await work(), jobs: await Promise.all(runs) };
  } finally {
    watch.stop();
  }
}
