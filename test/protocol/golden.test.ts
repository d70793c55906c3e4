import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { SAMPLES } from './golden-samples.js';

test.each(Object.entries(SAMPLES))('a stored %s is read and written as ever', (name, { bytes, meaning, read }) => {
  const golden = readFileSync(new URL(`../golden/${name}.hex`, import.meta.url), 'utf8').replace(/\s/g, '');
  expect(read(Buffer.from(golden, 'hex'))).toMatchObject(meaning);
  expect(bytes.toString('hex')).toBe(golden);
});
