import { type FindOptions as Where, findProgram } from '../../local/programs/find.js';
import { type ProgramName, kubernetesVersionOf, sourceOf } from './catalog.js';

export interface FindOptions extends Where {
  kubernetesVersion?: string;
}

/** The path of each program. Those that this machine lacks are fetched first. */
export async function findPrograms<Name extends ProgramName>(
  names: readonly Name[],
  options: FindOptions = {},
): Promise<Record<Name, string>> {
  const version = kubernetesVersionOf(options.kubernetesVersion);
  const found = {} as Record<Name, string>;
  for (const name of names) found[name] = await findProgram(name, sourceOf(name, version), options);
  return found;
}
