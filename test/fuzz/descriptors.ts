import { readFileSync } from 'node:fs';
import { createFileRegistry, fromBinary } from '@bufbuild/protobuf';
import { FileDescriptorSetSchema } from '@bufbuild/protobuf/wkt';

/** What reflection serves. */
export const registry = createFileRegistry(
  fromBinary(FileDescriptorSetSchema, readFileSync('proto/descriptors.binpb')),
);
