import {
  type Client,
  NamespaceNotFoundError,
  ValueError,
  isGrpcServiceError,
} from '@temporalio/client';
import { formatDuration } from '../core/api/duration.js';
import { Refusal } from '../core/api/refusal.js';
import { Unreachable, causeOf } from './errors.js';

const CALL_TIMEOUT_MS = 8000;
const GRPC = { deadline: 4, invalid: 3, denied: 7, unavailable: 14, unauthenticated: 16 };

/** One task queue on one Temporal, whose calls have deadlines and errors that a person can read. */
export class Temporal {
  constructor(
    readonly client: Client,
    readonly taskQueue: string,
    readonly workerTimeoutMs: number,
    /** The name that runs and signals are signed with. */
    readonly user?: string,
  ) {}

  async call<T>(action: (client: Client) => Promise<T>, timeoutMs = CALL_TIMEOUT_MS): Promise<T> {
    try {
      return await this.client.withDeadline(Date.now() + timeoutMs, () => action(this.client));
    } catch (error) {
      throw this.translateError(error, timeoutMs);
    }
  }

  get noWorker(): string {
    return `No worker is answering on task queue ${this.taskQueue}`;
  }

  private get name(): string {
    const { options } = this.client.connection as { options?: { address?: string } };
    return options?.address ? `Temporal at ${options.address}` : 'Temporal';
  }

  private translateError(error: unknown, timeoutMs: number): unknown {
    if (error instanceof NamespaceNotFoundError) {
      return new Unreachable(
        `${this.name} has no namespace ${error.namespace}. Check TEMPORAL_NAMESPACE.`,
      );
    }
    if (error instanceof ValueError && /unknown encoding/i.test(error.message)) {
      return new Refusal("This run's data is encoded. Name the worker's codec with --codec.");
    }
    const failure = [error, (error as Error | undefined)?.cause].find(isGrpcServiceError);
    if (!failure) return error;
    // `details` would do for a client, but on a worker's native connection it is empty or binary.
    const detail = causeOf(failure.message)
      .replace(/^\d+ [A-Z_]+: /, '')
      .replace(/^No connection established\. Last error: (Error: )?/, '')
      .replace(/[.\s]*(Resolution note:.*)?$/, '');
    const advice = 'Check TEMPORAL_ADDRESS, or try Stayput out with: stayput sandbox';
    switch (failure.code as number) {
      case GRPC.invalid:
        return new Refusal(`Temporal rejected the request: ${detail}.`);
      case GRPC.unavailable:
        return new Unreachable(`Cannot reach ${this.name} (${detail}). ${advice}`);
      case GRPC.deadline:
        return new Unreachable(
          `${this.name} did not answer within ${formatDuration(timeoutMs)}. ${advice}`,
        );
      case GRPC.denied:
      case GRPC.unauthenticated:
        return new Unreachable(`${this.name} denied access (${detail}). Check the credentials.`);
      default:
        return new Unreachable(`${this.name} failed: ${detail}.`);
    }
  }
}
