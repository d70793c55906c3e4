import type { ICompare } from 'etcd3';

/** The value of a cell's version key. It names the store that committed, which can then skip its own hints. */
export interface VersionStamp {
  readonly version: number;
  readonly origin: string;
}

export function encodeStamp({ version, origin }: VersionStamp): Buffer {
  return Buffer.from(`${version}:${origin}`);
}

export function decodeStamp(value: Buffer): VersionStamp {
  const [version, origin = ''] = value.toString().split(':');
  return { version: Number(version), origin };
}

/** True of the stamps of one version from any origin: they all sort between `<version>:` and `<version>;`. */
export function isAtVersion(key: Buffer, version: number): ICompare[] {
  if (version === 0) return [{ key, target: 'Create', result: 'Equal', create_revision: 0 }];
  return [
    { key, target: 'Value', result: 'Greater', value: Buffer.from(`${version}:`) },
    { key, target: 'Value', result: 'Less', value: Buffer.from(`${version};`) },
  ];
}
