import type { IncomingMessage, ServerResponse } from 'node:http';

/** As in `list pods`. A path that names no resource is given whole. */
export function describeRequest({ method = '', url = '' }: IncomingMessage): string {
  const { pathname, searchParams } = new URL(url, 'http://relay');
  const [, resource, name] =
    /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/[^/]+)?\/([^/]+)(\/.*)?$/.exec(pathname) ?? [];
  if (method !== 'GET' || !resource || name) {
    return `${method.toLowerCase()} ${resource ?? pathname}`;
  }
  return `${searchParams.has('watch') ? 'watch' : 'list'} ${resource}`;
}

/** What passes through a relay. */
export class Requests {
  readonly tally: Record<string, number> = {};
  /** Watches do not count. */
  mostInFlight = 0;
  private inFlight = 0;

  readonly count = (asked: IncomingMessage, response: ServerResponse): false => {
    const request = describeRequest(asked);
    this.tally[request] = (this.tally[request] ?? 0) + 1;
    if (request.startsWith('watch ')) return false;
    this.mostInFlight = Math.max(this.mostInFlight, ++this.inFlight);
    response.on('close', () => this.inFlight--);
    return false;
  };
}
