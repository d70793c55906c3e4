import { create, createFileRegistry, type DescService, fromBinary } from '@bufbuild/protobuf';
import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { FileDescriptorProtoSchema, FileDescriptorSetSchema } from '@bufbuild/protobuf/wkt';
import { type Endpoint, grpc } from '../cluster/callers.js';

// The fields of reflection's messages, by their numbers.
const [FILE_CONTAINING_SYMBOL, LIST_SERVICES] = [4, 7];
const [FILES_ANSWER, SERVICES_ANSWER] = [4, 6];

/** Sends and gives bytes as they are. */
export const rawMethod = (path: string) => ({
  path,
  requestSerialize: (bytes: Uint8Array) => Buffer.from(bytes),
  responseDeserialize: (bytes: Buffer) => bytes,
});

function fieldsIn(message: Uint8Array, number: number): Uint8Array[] {
  const [reader, found] = [new BinaryReader(message), [] as Uint8Array[]];
  while (reader.pos < reader.len) {
    const [field, type] = reader.tag();
    if (field === number) found.push(reader.bytes());
    else reader.skip(type);
  }
  return found;
}

/** The services that a port describes, as grpcurl would find them. */
export async function reflect(endpoint: Endpoint): Promise<DescService[]> {
  const ask = async (question: number, text: string, answer: number) => {
    const request = new BinaryWriter().tag(question, WireType.LengthDelimited).string(text).finish();
    const method = rawMethod('/grpc.reflection.v1.ServerReflection/ServerReflectionInfo');
    return fieldsIn(fieldsIn(await grpc(endpoint, method, request), answer)[0]!, 1);
  };
  const names = (await ask(LIST_SERVICES, '', SERVICES_ANSWER)).map((one) => `${Buffer.from(fieldsIn(one, 1)[0]!)}`);
  const answers = await Promise.all(names.map((name) => ask(FILE_CONTAINING_SYMBOL, name, FILES_ANSWER)));
  // Each answer has a file before those that it imports.
  const file = answers.flatMap((files) => files.toReversed()).map((one) => fromBinary(FileDescriptorProtoSchema, one));
  const registry = createFileRegistry(create(FileDescriptorSetSchema, { file }));
  return names.map((name) => registry.getService(name)!);
}
