const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Something that changes, and whose changes can be listened to or waited for. */
export class Changes {
  private readonly listeners = new Set<() => void>();

  listen(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  /** Resolves at the next change, after `ms`, or when the signal aborts. */
  changed(ms: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', wake);
        this.listeners.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, Math.min(ms, LONGEST_TIMER_MS));
      signal?.addEventListener('abort', wake);
      this.listeners.add(wake);
      if (signal?.aborted) wake();
    });
  }

  /** False if the condition does not hold after `ms`. Throws if the signal aborts meanwhile. */
  async until(condition: () => boolean, ms: number, signal?: AbortSignal): Promise<boolean> {
    const end = Date.now() + ms;
    while (!condition() && Date.now() < end) {
      await this.changed(end - Date.now(), signal);
      signal?.throwIfAborted();
    }
    return condition();
  }

  protected readonly notify = (): void => {
    for (const listener of [...this.listeners]) listener();
  };
}
