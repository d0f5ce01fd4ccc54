import { SHORT_NAMES, commandLineName } from '../../core/api/target.js';
import { plainText, plural } from '../../core/api/text.js';
import {
  type PastChange,
  type SurveyedWorkload,
  describeOptions,
} from '../../core/preview/survey.js';
import { renderSuggestions } from './suggestions.js';
import { paint, paragraphs, table } from './text.js';

const HEADER = ['WORKLOAD', 'MANAGED', 'CHANGES', 'IN PLACE', 'WITH OPTIONS', 'OPTIONS'];

export function renderSurvey(workloads: SurveyedWorkload[], namespace?: string): string[] {
  if (workloads.length === 0) {
    const where = namespace ? `namespace ${namespace}. Try -A` : 'any namespace';
    return [plainText(`There is no StatefulSet, DaemonSet or Deployment in ${where}.`)];
  }
  const rows = workloads.map(({ target, watched, guarded, changes }) => [
    ...(namespace ? [] : [target.namespace]),
    `${SHORT_NAMES[target.kind]}/${target.name}`,
    managedCell(watched, guarded),
    ...[changes.length, ...countInPlace(changes)].map(String),
    describeOptions(changes),
  ]);
  const warnings = workloads.flatMap(({ target, problem }) =>
    problem
      ? [`${paint('yellow', 'Warning:')} ${plainText(`${commandLineName(target)}: ${problem}`)}`]
      : [],
  );
  return paragraphs([
    table(namespace ? HEADER : ['NAMESPACE', ...HEADER], rows),
    [conclusion(workloads.flatMap(({ changes }) => changes)), ...warnings],
    renderSuggestions(workloads.flatMap(({ suggestion }) => suggestion ?? [])),
  ]);
}

function managedCell(watched?: boolean, guarded?: boolean): string {
  if (watched === undefined) return 'unknown';
  if (!watched) return 'no';
  return guarded === false ? 'not guarded' : 'yes';
}

/** How many would have gone in place with no options, and how many more with some. */
function countInPlace(changes: PastChange[]): [number, number] {
  const inPlace = changes.filter(({ method }) => method === 'InPlace');
  const plain = inPlace.filter(({ options }) => Object.keys(options).length === 0).length;
  return [plain, inPlace.length - plain];
}

function conclusion(changes: PastChange[]): string {
  if (changes.length === 0) return 'Kubernetes keeps no earlier revision of these workloads.';
  const [plain, withOptions] = countInPlace(changes);
  const more = withOptions > 0 ? `, and ${withOptions} more with the options shown` : '';
  return `Of ${plural(changes.length, 'past change')}, ${plain} would have gone in place${more}. -o json gives the reason for each.`;
}
