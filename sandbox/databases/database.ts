import type { SpecInput } from '../../core/api/spec.js';
import type { DataSystem, Site } from './site.js';

/** A real client of a database. Keys are numbered, and each shard gets a stream of its own. */
export interface DatabaseClient {
  write(stream: number, key: number): Promise<unknown>;
  /** Those of the keys that the database has. */
  read(stream: number, keys: number[]): Promise<number[]>;
  /** The system's own count of elections, such as its term or epoch. */
  elections(): Promise<number>;
  /** The version that each member runs. */
  versions(): Promise<string[]>;
  close(): unknown;
}

/** A data system, and how to upgrade it and write to it. */
export interface Database extends DataSystem {
  /** A recipe, or the options that stand for one. */
  options: Omit<SpecInput, 'target'>;
  to: string;
  leaders: number;
  /** Asks the member at that address to lead. It is called again for as long as it rejects. */
  makeLeader?(site: Site, address: string): Promise<void>;
  connect(site: Site): DatabaseClient;
}

/** Where each pod finds the site's password. */
export const PASSWORD_FILE = '/secrets/password';
/** A client gives a write up after this long, and goes on with the next key. */
export const WRITE_TIMEOUT_MS = 2000;
