/** Long enough to span the gap between two activities, also when another worker takes a few. */
const LINGER_MS = 20_000;

export interface Use<T> {
  value: T;
  /** After its last use has ended, the value lingers for the next one, or is stopped at once. */
  end(options?: { linger: boolean }): void;
}

interface Entry<T> {
  value: T;
  uses: Set<Use<T>>;
  timer?: NodeJS.Timeout;
}

/** One value for each key, for as long as it is used. */
export class Shared<T extends { stop(): void }> {
  private readonly entries = new Map<string, Entry<T>>();

  use(key: string, start: () => T): Use<T> {
    const entry: Entry<T> = this.entries.get(key) ?? { value: start(), uses: new Set() };
    this.entries.set(key, entry);
    clearTimeout(entry.timer);
    const use: Use<T> = {
      value: entry.value,
      end: ({ linger } = { linger: true }) => {
        if (!entry.uses.delete(use) || entry.uses.size > 0) return;
        if (linger) entry.timer = setTimeout(() => this.remove(key, entry), LINGER_MS).unref();
        else this.remove(key, entry);
      },
    };
    entry.uses.add(use);
    return use;
  }

  stop(): void {
    for (const [key, entry] of this.entries) this.remove(key, entry);
  }

  private remove(key: string, entry: Entry<T>): void {
    if (this.entries.get(key) !== entry) return;
    this.entries.delete(key);
    entry.value.stop();
  }
}
