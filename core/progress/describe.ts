import type { Evidence, Origin, SignalRecord } from '../api/status.js';

export function describeSender({ by, verified }: Pick<SignalRecord, 'by' | 'verified'>): string {
  if (by === undefined) return 'an unnamed sender';
  return `${by} (${verified ? 'verified by Kubernetes' : 'claimed'})`;
}

/** Follows "Started by". */
export function describeOrigin({ manager, time, changeCause }: Origin): string {
  const write = `a write to the workload${manager ? ` by ${manager}` : ''}`;
  return `${write}${time ? ` at ${describeTime(time)}` : ''}${changeCause ? `: ${changeCause}` : ''}`;
}

export function describeSignal(record: SignalRecord): string {
  const { name, reason, counted, why } = record;
  const sent = `${name} by ${describeSender(record)}${reason ? `: ${reason}` : ''}`;
  return counted ? sent : `${sent.replace(/\.$/, '')}. Ignored, since ${why}`;
}

/** One line for each fact. */
export function describeEvidence(evidence: Evidence): string[] {
  const { pod, container, exitCode, reason, terminationMessage, events, log = [] } = evidence;
  const how = `exited with code ${exitCode}${reason ? ` (${reason})` : ''}`;
  return [
    ...(exitCode === undefined ? [] : [`${container} ${how}`]),
    ...(terminationMessage ? [`termination message: ${terminationMessage}`] : []),
    ...events.map((event) => `Event ${event}`),
    ...log.map((line) => `log: ${line}`),
  ].map((line) => `${pod}: ${line}`);
}

/** To the second, as in `2027-03-27 01:00:00 UTC`. */
export function describeTime(time: string): string {
  return `${time.slice(0, 19).replace('T', ' ')} UTC`;
}
