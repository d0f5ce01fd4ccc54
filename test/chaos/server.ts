/** Kubernetes' controllers wait ever longer to reconnect to a server that keeps going away. */
const REST_MS = 240_000;

/**
 * A server that is restarted under the workers, but never under the run's own requests: whether
 * one of those had landed would be in doubt, and with it what the observer should expect.
 */
export class Server {
  private readonly requests = new Set<Promise<unknown>>();
  private restarting?: Promise<void>;
  private restartedAt = 0;

  constructor(private readonly killAndStart: () => Promise<void>) {}

  get isRestarting(): boolean {
    return this.restarting !== undefined;
  }

  get isRested(): boolean {
    return !this.restarting && Date.now() - this.restartedAt > REST_MS;
  }

  async use<T>(work: () => Promise<T>): Promise<T> {
    while (this.restarting) await this.restarting;
    const request = work();
    this.requests.add(request);
    return request.finally(() => this.requests.delete(request));
  }

  restart(): Promise<void> {
    return (this.restarting = Promise.allSettled(this.requests)
      .then(this.killAndStart)
      .finally(() => {
        this.restarting = undefined;
        this.restartedAt = Date.now();
      }));
  }
}
