#!/usr/bin/env node
import { CommanderError } from 'commander';
import { DeadheatError } from '../protocol/errors.js';
import { buildProgram } from './program.js';

const EXIT = { done: 0, failed: 1, wrongUsage: 2 } as const;

// A failed write rejects, which lets its command end in good order.
process.stdout.on('error', () => {});

async function run(): Promise<number> {
  const program = buildProgram();
  try {
    await program.parseAsync();
    return EXIT.done;
  } catch (error) {
    // A reader such as `head` may leave early, which is no failure.
    if ((error as NodeJS.ErrnoException).code === 'EPIPE') return EXIT.done;
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.done : EXIT.wrongUsage;
    if (!(error instanceof DeadheatError)) console.error(error);
    else if (program.opts().json) console.error(JSON.stringify({ code: error.code, message: error.message }));
    else console.error(`${error.code}: ${error.message}`);
    return EXIT.failed;
  }
}

const exitCode = await run();
// Pipes are written asynchronously on some systems, and timers of finished work must not delay the exit.
process.stdout.write('', () => process.stderr.write('', () => process.exit(exitCode)));
