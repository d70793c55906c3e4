import type { Bell } from '../protocol/bell.js';
import { checkFormat, FORMATS } from '../protocol/formats.js';
import type { LogRef } from '../protocol/generated/deadheat/v1/log.js';
import { checkCovers, type Grant } from '../protocol/grant.js';
import { DEFAULT_BACKEND } from '../protocol/operations.js';
import type { CatalogEntries } from './catalog-entries.js';
import type { Logs } from './logs.js';
import { type Changes, Mirror } from './mirror.js';

/** The root register. Its swaps are in one order, so every process sees the same history of the cluster. */
export const CATALOG_LOG: LogRef = { kind: 'state', backend: DEFAULT_BACKEND, id: 'catalog' };

/** The register's value is the entries' format. */
const VALUE = Buffer.of(FORMATS.catalog);

declare module './catalog-entries.js' {
  interface CatalogEntries {
    /** Never stored. A service adds it to the part of the catalog that it shows to an issued token. */
    viewer: Grant;
  }
}

type Section = keyof CatalogEntries;

/** The changes of one swap of the catalog. */
export class CatalogEdit {
  readonly changes = new Map<string, string | null>();

  /** The version that the swap will make. */
  constructor(readonly version: number) {}

  set<S extends Section>(section: S, name: string, entry: CatalogEntries[S]): void {
    this.changes.set(`${section}/${name}`, JSON.stringify(entry));
  }

  delete(section: Section, name: string): void {
    this.changes.set(`${section}/${name}`, null);
  }
}

/** A local copy of the queues, deployments and nodes. It keeps answering while the root is away. */
export class Catalog {
  /** When it last found that the root's store had gone back in time, on `world.now()`. It then shows what the store has. */
  restoredAt: number | undefined;
  private readonly mirror: Mirror;
  private sections = new Map<string, Map<string, unknown>>();
  private lastUpdate: Promise<unknown> = Promise.resolve();

  constructor(logs: Logs) {
    this.mirror = new Mirror(
      logs,
      CATALOG_LOG,
      (changes) => this.parse(changes),
      () => {
        this.restoredAt = logs.world.now();
      },
    );
  }

  get version(): number {
    return this.mirror.version;
  }

  get changes(): Bell {
    return this.mirror.changes;
  }

  /** Of the issued token that it is read with. The cluster's own has none, sees all, and alone can update it. */
  get grant(): Grant | undefined {
    return this.get('viewer', 'grant');
  }

  /** A name may be missing only because the token's prefixes hide it. */
  checkInView(kind: string, name: string): void {
    if (this.grant) checkCovers(this.grant, kind, name);
  }

  get<S extends Section>(section: S, name: string): CatalogEntries[S] | undefined {
    return this.section(section).get(name);
  }

  all<S extends Section>(section: S): CatalogEntries[S][] {
    return [...this.section(section).values()];
  }

  names(section: Section): string[] {
    return [...this.section(section).keys()].sort();
  }

  /** A burst of swaps then costs it a read or two. `reach`, `catchUp` and `update` stay as quick as before. */
  lagByUpTo(ms: number): void {
    this.mirror.restMs = ms;
  }

  reach(version: number): Promise<void> {
    return this.mirror.reach(version);
  }

  catchUp(logs?: Logs): Promise<void> {
    return this.mirror.catchUp(logs);
  }

  /**
   * Runs `edit` on the latest catalog until its changes commit. It may run again on a catalog that already has them, and
   * must then recognise its own work.
   */
  update<T>(edit: (edit: CatalogEdit) => T): Promise<T> {
    const update = this.lastUpdate.then(async () => {
      await this.catchUp();
      for (;;) {
        const draft = new CatalogEdit(this.version + 1);
        const result = edit(draft);
        if (draft.changes.size === 0 || (await this.mirror.swap(VALUE, draft.changes))) return result;
      }
    });
    this.lastUpdate = update.catch(() => {});
    return update;
  }

  private section<S extends Section>(name: S): Map<string, CatalogEntries[S]> {
    if (!this.sections.has(name)) this.sections.set(name, new Map());
    return this.sections.get(name) as Map<string, CatalogEntries[S]>;
  }

  private parse(changes: Changes | undefined): void {
    checkFormat('catalog', this.mirror.value?.[0], 'The catalog');
    if (!changes) this.sections = new Map();
    for (const [key, text] of changes ?? this.mirror.entries) {
      const slash = key.indexOf('/');
      const section = this.section(key.slice(0, slash) as Section);
      if (text === null) section.delete(key.slice(slash + 1));
      else section.set(key.slice(slash + 1), JSON.parse(text));
    }
  }
}
