#!/usr/bin/env node
import { CommanderError } from 'commander';
import { DeadheatError } from '../protocol/errors.js';
import { warn } from './output.js';
import { buildProgram } from './program.js';
import { hideSecretArguments } from './secret-arguments.js';

const EXIT = { done: 0, failed: 1, wrongUsage: 2 } as const;

hideSecretArguments();

// A failed write rejects, which lets its command end in good order.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

async function run(): Promise<number> {
  const program = buildProgram();
  try {
    await program.parseAsync();
    return EXIT.done;
  } catch (error) {
    // A reader such as `head` may leave early, which is no failure.
    if ((error as NodeJS.ErrnoException).code === 'EPIPE') return EXIT.done;
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.done : EXIT.wrongUsage;
    const { code, message } = error instanceof DeadheatError ? error : unforeseen(error);
    warn(program.opts().json ? JSON.stringify({ code, message }) : `${code}: ${message}`);
    return EXIT.failed;
  }
}

function unforeseen(error: unknown): DeadheatError {
  const { syscall, message, stack } = Object(error) as NodeJS.ErrnoException;
  if (syscall === 'write') return new DeadheatError('INTERNAL', `The output can't be written: ${message}.`);
  return new DeadheatError('INTERNAL', stack ?? String(error));
}

const exitCode = await run();
// Pipes are written asynchronously on some systems, and timers of finished work must not delay the exit.
process.stdout.write('', () => process.stderr.write('', () => process.exit(exitCode)));
