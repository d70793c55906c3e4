import { DeadheatError, messageOf } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';

/** Escapes and spaces can make a line several times the size of its record. */
const LINE_LENGTH_MAX = 8 * LIMITS.recordBytes;

/** The lines of UTF-8 text, as they arrive, whichever way they end. */
export async function* linesOf(chunks: AsyncIterable<Buffer>): AsyncGenerator<string[]> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  let [rest, afterReturn] = ['', false];
  try {
    for await (const chunk of chunks) {
      const text = decoder.decode(chunk, { stream: true });
      const lines = (afterReturn && text.startsWith('\n') ? text.slice(1) : text).split(/\r\n|\r|\n/);
      afterReturn = text.endsWith('\r');
      lines[0] = rest + lines[0];
      rest = lines.pop()!;
      yield lines;
      if (rest.length > LINE_LENGTH_MAX)
        throw new DeadheatError(
          'TOO_LARGE',
          `A line is far over a record's limit of ${LIMITS.recordBytes} bytes. Put each value on its own line.`,
        );
    }
    yield [rest + decoder.decode()];
  } catch (error) {
    if (error instanceof DeadheatError) throw error;
    if (error instanceof TypeError)
      throw new DeadheatError('INVALID_VALUE', 'The input is not UTF-8 text. Save it as UTF-8.');
    throw new DeadheatError('INVALID_ARGUMENT', `The input can't be read: ${messageOf(error)}.`);
  }
}
