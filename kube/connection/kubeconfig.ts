import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { BadKubeconfig } from '../errors.js';
import { inClusterContext } from './in-cluster.js';
import { type Context, type Kubeconfig, readKubeconfig } from './kubeconfig-file.js';
import { clusterProblem, userProblem } from './kubeconfig-rules.js';

/**
 * Chooses as kubectl does. Of several files, the first to set `current-context` or to define a
 * name wins, and entries of the same name are never combined.
 *
 * @kubernetes/client-node takes the last file's context, so with KUBECONFIG=staging:prod it would
 * act on prod. It also fails on a missing file, and on a name that two files define.
 */
export function loadContext(
  kubeconfig?: string,
  chosen?: string,
  env: NodeJS.ProcessEnv = process.env,
): Context {
  const { files, configs, name } = readConfigs(kubeconfig, chosen, env);
  if (name) return contextNamed(name, configs, files.join(', '));

  const inCluster = kubeconfig ? undefined : inClusterContext(env);
  if (inCluster) return inCluster;
  throw new BadKubeconfig(
    configs.length > 0
      ? `there is no current context in ${files.join(', ')}. Choose one with --context`
      : `there is no kubeconfig at ${files.join(', ')}. Set KUBECONFIG, or run inside a cluster`,
  );
}

/** The context's namespace, if it names one. The context's cluster and user need not be usable. */
export function contextNamespace(
  kubeconfig?: string,
  chosen?: string,
  env: NodeJS.ProcessEnv = process.env,
): string | undefined {
  const { files, configs, name } = readConfigs(kubeconfig, chosen, env);
  if (!name) return kubeconfig ? undefined : inClusterContext(env)?.namespace;
  const found = configs.flatMap(({ contexts }) => contexts).find((each) => each.name === name);
  if (!found) throw new BadKubeconfig(`there is no context "${name}" in ${files.join(', ')}`);
  return found.context.namespace || undefined;
}

function readConfigs(
  kubeconfig: string | undefined,
  chosen: string | undefined,
  env: NodeJS.ProcessEnv,
): { files: string[]; configs: Kubeconfig[]; name?: string } {
  // An unset variable in `--context "$NAME"` must not choose whichever cluster is current.
  if (chosen === '') throw new BadKubeconfig('--context is empty');
  const files = kubeconfig ? [kubeconfig] : defaultFiles(env);
  const configs = files.flatMap((file) => readKubeconfig(file) ?? []);
  if (kubeconfig && configs.length === 0) {
    throw new BadKubeconfig(`the kubeconfig ${kubeconfig} does not exist`);
  }
  const name = chosen ?? configs.map((config) => config['current-context']).find(Boolean);
  return { files, configs, name };
}

function defaultFiles({ KUBECONFIG, HOME }: NodeJS.ProcessEnv): string[] {
  if (!KUBECONFIG) return [join(HOME || homedir(), '.kube', 'config')];
  return [...new Set(KUBECONFIG.split(delimiter).filter(Boolean))];
}

function contextNamed(name: string, configs: Kubeconfig[], where: string): Context {
  const first = <T extends { name: string }>(kind: string, wanted: string, all: T[]): T => {
    const found = all.find((each) => each.name === wanted);
    if (!found) throw new BadKubeconfig(`there is no ${kind} "${wanted}" in ${where}`);
    return found;
  };
  const contexts = configs.flatMap((config) => config.contexts);
  const clusters = configs.flatMap((config) => config.clusters);
  const users = configs.flatMap((config) => config.users);
  const { context } = first('context', name, contexts);
  const { cluster } = first('cluster', context.cluster ?? '', clusters);
  const user = context.user ? first('user', context.user, users).user : {};

  const ofCluster = clusterProblem(cluster);
  if (ofCluster) {
    throw new BadKubeconfig(`the kubeconfig's cluster "${context.cluster}" ${ofCluster}`);
  }
  const ofUser = userProblem(user);
  if (ofUser) throw new BadKubeconfig(`the kubeconfig's user "${context.user}" ${ofUser}`);
  const { server = '' } = cluster;
  return { name, namespace: context.namespace || 'default', cluster: { ...cluster, server }, user };
}
