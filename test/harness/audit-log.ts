import { closeSync, openSync, readSync, statSync } from 'node:fs';
import { WORKER_USER } from '../../sandbox/credentials.js';

interface AuditEvent {
  verb: string;
  user: { username: string };
  requestURI: string;
  objectRef?: { resource?: string; subresource?: string; namespace?: string; name?: string };
  responseStatus: { code: number };
  annotations?: Record<string, string>;
}

export interface AuditedRequest {
  verb: string;
  resource: string;
  name?: string;
  dryRun: boolean;
  code: number;
}

/** The API server's audit log from now on. All of it is a hundred megabytes by the suite's end. */
export class AuditLog {
  private readonly start: number;

  constructor(private readonly file: string | undefined) {
    this.start = file ? statSync(file).size : 0;
  }

  /** The audit events that have that text in them. */
  events(text: string): AuditEvent[] {
    return this.lines()
      .filter((line) => line.startsWith('{"kind"') && line.includes(text))
      .map((line) => JSON.parse(line));
  }

  workerRequests(namespace: string): AuditedRequest[] {
    return this.events(namespace)
      .filter(({ user }) => user.username === WORKER_USER)
      .map(({ verb, objectRef = {}, requestURI, responseStatus }) => ({
        verb,
        resource: [objectRef.resource, objectRef.subresource].filter(Boolean).join('/'),
        name: objectRef.name,
        dryRun: requestURI.includes('dryRun='),
        code: responseStatus?.code,
      }));
  }

  private lines(): string[] {
    if (!this.file) throw new Error('This sandbox was started without an audit log.');
    const bytes = Buffer.alloc(statSync(this.file).size - this.start);
    const descriptor = openSync(this.file, 'r');
    readSync(descriptor, bytes, { position: this.start });
    closeSync(descriptor);
    return bytes.toString().split('\n').slice(0, -1);
  }
}
