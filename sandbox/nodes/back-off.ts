/**
 * The kubelet's back-off, scaled to the first delay: it doubles up to 30 times that delay, and
 * resets after 60 times that delay with no failure.
 */
export class BackOff {
  private readonly entries = new Map<string, { delay: number; at: number }>();

  /** The delay, if it has not passed since `since` (by default, since the last `extend`). */
  pending(key: string, since?: number): number | undefined {
    const entry = this.entries.get(key);
    return entry && Date.now() - (since ?? entry.at) < entry.delay ? entry.delay : undefined;
  }

  extend(key: string, first: number): void {
    const entry = this.entries.get(key);
    const recent = entry && Date.now() - entry.at < first * 60;
    const delay = recent ? Math.min(entry.delay * 2, first * 30) : first;
    this.entries.set(key, { delay, at: Date.now() });
  }
}
