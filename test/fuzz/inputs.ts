// Seeded inputs that are nearly right, since those get furthest.
import { crc32 } from 'node:zlib';
import { type DescField, type DescMessage, ScalarType } from '@bufbuild/protobuf';
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { AT } from '../../packages/protocol/batch.js';
import { BatchBuilder, pack } from '../../packages/protocol/batch-builder.js';
import { upTo } from '../cluster/callers.js';
import { Random } from '../sim/world/random.js';

export const SEED = Number(process.env.FUZZ_SEED ?? 1);
/** Multiplies the number of inputs. */
export const ROUNDS = Number(process.env.FUZZ_ROUNDS ?? 1);

const NOW = Date.UTC(2024, 0, 1);
const TEXTS = [
  ...['', ' ', '0', '-1', '1e999', 'a', 'null', '{}', '[', '"', '%', '%zz', '~', 'a~b', 'a/b', 'a,b', '\\', "'", '*'],
  ...['\0', '\n', '\ud800', '😀', 'é', '__proto__', 'constructor', 'toString', 'earliest', 'latest', 'true'],
  ...['1ms', '0s', '61s', '1x', '-1s', '99999999999999999999d', 'x'.repeat(101), 'é'.repeat(9_000)],
];
/** None is a wait that is both long and allowed, or a number of partitions that is both large and allowed. */
const COUNTS = [0, 0, 0, 1, 1, 2, 3, 7, 65_535, 2 ** 31, 2 ** 32 - 1, 2 ** 32, NOW, 2 ** 53 - 1];
const NUMBERS = [...COUNTS, -1, -(2 ** 53) + 1, 0.5, 1e-320, 2 ** 53, 1e308];
const DOUBLES = [...NUMBERS, Number.NaN, Infinity, -Infinity];
const JSON_TEXTS = ['1', '"a"', 'null', '{"a":1}', '[]', '[1]', '1,2', '{', '', '1e999', '['.repeat(600)];

export interface JsonSchema {
  $ref?: string;
  anyOf?: JsonSchema[];
  oneOf?: JsonSchema[];
  enum?: unknown[];
  const?: unknown;
  type?: string | string[];
  properties?: Record<string, JsonSchema>;
  required?: string[];
  items?: JsonSchema;
}

export class Inputs extends Random {
  /** `known` has real values by the names of the fields that take them. */
  constructor(
    seed: number,
    private readonly known: Record<string, readonly string[]> = {},
  ) {
    super(seed);
  }

  text(field = ''): string {
    const real = this.known[field];
    if (!real || this.chance(0.1)) return this.pick(TEXTS);
    return this.chance(/cursor|event-id|receipt|after/.test(field) ? 0.8 : 0.05)
      ? this.garbled(this.pick(real))
      : this.pick(real);
  }

  garbled(text: string): string {
    const at = this.int(0, text.length);
    const other = this.pick([...'AQgw_9~-%', '', '']);
    return this.pick([
      text.slice(0, at),
      text.slice(0, at) + other + text.slice(at),
      text.slice(0, at) + other + text.slice(at + 1),
    ]);
  }

  damaged(bytes: Uint8Array): Buffer {
    const copy = Buffer.concat([bytes, Buffer.alloc(this.pick([0, 0, 0, 1, 8]))]);
    for (let count = this.int(1, 3); count > 0 && copy.length > 8; count--) {
      const at = this.int(0, copy.length - 8);
      this.pick([
        () => copy.writeUInt8(copy[at]! ^ (1 << this.int(0, 7)), at),
        () => copy.writeUInt8(this.pick([0, 1, 0x22, 0x2c, 0x7f, 0x80, 0xff]), at + this.int(0, 7)),
        () => copy.writeUInt32LE(this.pick([0, 1, 0xffff, 0x80000000, 0xfffffffe, 0xffffffff]), at),
        () => copy.writeDoubleLE(this.pick(DOUBLES), at),
      ])();
    }
    return this.chance(0.1) ? copy.subarray(0, this.int(0, copy.length)) : copy;
  }

  /** Mostly damaged, and then mostly with a checksum that holds. */
  batch(): Buffer {
    const builder = new BatchBuilder(this.chance(0.5));
    for (const index of upTo(this.int(0, 5))) {
      const headers = this.chance(0.3) ? { name: this.pick(['', 'é', 'value']) } : undefined;
      const key = this.pick([null, '', 'a', 'b', 'éé', '😀']);
      builder.add(pack(key, this.pick([null, '1', '"é"', '{"a":[]}']), NOW + index, headers), this.pick([0, 0, 0, 5]));
    }
    const sound = builder.finish({ span: this.chance(0.1) ? 1 : undefined });
    const bytes = this.chance(0.1) ? sound : this.damaged(sound);
    if (bytes.length >= AT.body && this.chance(0.9)) bytes.writeUInt32LE(crc32(bytes.subarray(AT.flags)), AT.checksum);
    return bytes;
  }

  json(given: JsonSchema, components: Record<string, JsonSchema>, field = ''): unknown {
    const schema = given.$ref ? components[given.$ref.split('/').at(-1)!]! : given;
    const choices = schema.anyOf ?? schema.oneOf;
    if (this.chance(0.04)) return this.anyJson();
    if (choices) return this.json(this.pick(choices), components, field);
    if (schema.enum || 'const' in schema) return this.pick(schema.enum ?? [schema.const]);
    const fields = Object.entries(schema.properties ?? {}).filter(([name]) =>
      this.chance(schema.required?.includes(name) ? 0.98 : 0.3),
    );
    switch (this.pick([schema.type].flat())) {
      case 'object':
        return schema.properties
          ? Object.fromEntries(fields.map(([name, part]) => [name, this.json(part, components, name)]))
          : { [this.text()]: this.text() };
      case 'array':
        return upTo(this.int(0, 3)).map(() => this.json(schema.items ?? {}, components, field));
      case 'string':
        return this.text(field);
      case 'integer':
      case 'number':
        return this.pick(NUMBERS);
      case 'boolean':
        return this.chance(0.5);
      default:
        return this.anyJson();
    }
  }

  /** Written field by field, since a generated encoder refuses much that the wire can carry. */
  message({ fields, oneofs }: DescMessage): Buffer {
    const writer = new BinaryWriter();
    const chosen = oneofs.map((oneof) => this.pick(oneof.fields));
    for (const field of fields) {
      // No input may send a process to an address.
      if (field.name === 'addresses') continue;
      const needed = field.name in this.known || field.fieldKind === 'message';
      if (field.oneof ? !chosen.includes(field) : !this.chance(needed && field.name !== 'cursor' ? 0.9 : 0.5)) continue;
      const repeated = field.fieldKind === 'list' || field.fieldKind === 'map';
      for (let count = repeated ? this.int(1, 3) : 1; count > 0; count--) {
        if (field.fieldKind !== 'map') this.write(writer, field.number, field);
        else {
          writer.tag(field.number, WireType.LengthDelimited).fork();
          this.write(writer, 1, { name: '', scalar: field.mapKey });
          this.write(writer, 2, field);
          writer.join();
        }
      }
    }
    return Buffer.from(writer.finish());
  }

  private write(writer: BinaryWriter, number: number, field: Partial<Pick<DescField, 'name' | 'scalar' | 'message'>>) {
    const delimited = (bytes: Uint8Array) => writer.tag(number, WireType.LengthDelimited).bytes(bytes);
    if (field.message) return delimited(this.message(field.message));
    switch (field.scalar) {
      case ScalarType.STRING:
        return delimited(this.chance(0.01) ? Buffer.of(0xff, 0xc0) : Buffer.from(this.text(field.name)));
      case ScalarType.BYTES:
        return delimited(field.name === 'batch' ? this.batch() : Buffer.from(this.pick(JSON_TEXTS)));
      case ScalarType.DOUBLE:
        return writer.tag(number, WireType.Bit64).double(this.pick(DOUBLES));
      case ScalarType.FIXED32:
        return writer.tag(number, WireType.Bit32).fixed32(this.int(0, 9));
      default:
        return writer.tag(number, WireType.Varint).int64(this.chance(0.03) ? -1 : this.pick(COUNTS));
    }
  }

  private anyJson(): unknown {
    const deep = () => JSON.parse('['.repeat(600) + ']'.repeat(600));
    const leaves = [() => null, () => true, () => this.pick(NUMBERS), () => this.text(), () => [], () => ({})];
    return this.pick([...leaves, ...leaves, deep, () => [this.anyJson()], () => ({ [this.text()]: this.anyJson() })])();
  }
}
