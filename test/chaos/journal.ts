import { appendFileSync } from 'node:fs';

/** One timeline of the faults and of all that the processes print, and the violations found so far. */
export class Journal {
  readonly violations: string[] = [];
  private readonly openedAt = performance.now();

  constructor(readonly file: string) {}

  note(source: string, text: string): void {
    const seconds = ((performance.now() - this.openedAt) / 1000).toFixed(3);
    appendFileSync(this.file, `${seconds} ${source}: ${text}\n`);
  }

  announce(text: string): void {
    this.note('chaos', text);
    console.log(text);
  }

  violation(text: string): void {
    this.note('VIOLATION', text);
    this.violations.push(text);
  }
}
