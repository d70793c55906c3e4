import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, chownSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { get as getPlainly } from 'node:http';
import { get as getSecurely } from 'node:https';
import { dirname, join } from 'node:path';
import { isRoot } from '../support/programs.js';
import { tempFolder } from '../support/scratch.js';
import type { Namespace } from './api-server.js';
import type { Image } from './image.js';

export interface Placement {
  namespace: Namespace;
  image: Image;
  /** Its own address on loopback. */
  ip: string;
  /** Lets its Node find the Services. */
  dnsEnv: Record<string, string>;
  /** By the claim's name. */
  claims: Map<string, string>;
}

/**
 * A pod's container as a local process, with its own arguments, environment and user. Two things are rewritten: a
 * path leads into its volume or the image, and the pod's address takes the place of 0.0.0.0.
 */
export async function startContainer(manifest, container, placement: Placement) {
  const { image, ip, dnsEnv } = placement;
  const { metadata, spec } = manifest;
  const user = isRoot ? { uid: spec.securityContext.runAsUser, gid: spec.securityContext.runAsGroup } : undefined;
  const places = { '/opt/deadheat': join(image.root, 'opt/deadheat') };
  for (const { name, mountPath } of container.volumeMounts ?? []) {
    const volume = spec.volumes.find((one) => one.name === name);
    places[mountPath] = await folderOf(volume, placement, user);
  }
  const paths = new RegExp(`(?<=^|[=:"])(${Object.keys(places).join('|')})(?=/|$)`, 'g');
  const local = (text: string) => text.replace(paths, (path) => places[path]).replace('0.0.0.0', ip);

  const env: Record<string, string> = {};
  const expand = (text: string) =>
    text.replace(/\$\$|\$\(([^)]+)\)/g, (whole, name) => (name ? (env[name] ?? whole) : '$'));
  for (const { name, value, valueFrom } of container.env) {
    const found = valueFrom ? await lookUp(valueFrom, manifest, placement.namespace) : value;
    if (found !== undefined) env[name] = valueFrom ? local(found) : expand(local(found));
  }
  env.NODE_OPTIONS = `${env.NODE_OPTIONS ?? ''} ${dnsEnv.NODE_OPTIONS}`;
  const [program, ...args] = [
    ...(container.command ?? image.entrypoint),
    ...container.args.map((arg) => expand(local(arg))),
  ];
  const PATH = `${join(image.root, 'usr/local/bin')}:${dirname(process.execPath)}`;
  const child = spawn(program, args, {
    ...user,
    cwd: places[image.workdir] ?? join(image.root, image.workdir),
    env: { PATH, TMPDIR: places['/tmp'] ?? '/absent', ...image.env, ...dnsEnv, ...env },
  });
  const pod = {
    name: metadata.name as string,
    labels: metadata.labels,
    container,
    ip,
    args,
    log: '',
    ready: false,
    stopping: false,
    exited: once(child, 'close').then(([code]) => code as number | null),
    async passes({ httpGet: { path, port, scheme } }) {
      const { containerPort } = container.ports.find(({ name }) => name === port);
      // A kubelet checks no certificate, and shows none.
      const options = { host: ip, port: containerPort, path, agent: false, rejectUnauthorized: false };
      const request = (scheme === 'HTTPS' ? getSecurely : getPlainly)(options).on('error', () => {});
      const [response] = await once(request, 'response').catch(() => []);
      return response?.resume().statusCode === 200;
    },
    stop(signal: NodeJS.Signals = 'SIGTERM') {
      pod.stopping = true;
      child.kill(signal);
      return pod.exited;
    },
  };
  for (const output of [child.stdout, child.stderr]) {
    output.on('data', (text) => {
      pod.log += text;
    });
  }
  return pod;
}

export type Pod = Awaited<ReturnType<typeof startContainer>>;

async function lookUp({ secretKeyRef, fieldRef }, { metadata, spec }, namespace: Namespace) {
  if (secretKeyRef) {
    const value = (await namespace.get('secrets', secretKeyRef.name)).data[secretKeyRef.key];
    return value === undefined && secretKeyRef.optional ? undefined : atob(value);
  }
  const [, label] = /^metadata\.labels\['(.+)'\]$/.exec(fieldRef.fieldPath) ?? [];
  if (label) return metadata.labels[label] ?? '';
  return { 'metadata.name': metadata.name, 'spec.nodeName': spec.nodeName }[fieldRef.fieldPath];
}

async function folderOf(volume, { namespace, claims }: Placement, user?: { uid: number; gid: number }) {
  const claim = volume.persistentVolumeClaim?.claimName;
  const folder = claims.get(claim) ?? tempFolder();
  if (claim) claims.set(claim, folder);
  if (volume.configMap) {
    const { data } = await namespace.get('configmaps', volume.configMap.name);
    project(folder, data, volume.configMap.items, 'utf8');
  } else if (volume.secret) {
    const { data } = await namespace.get('secrets', volume.secret.secretName);
    project(folder, data, volume.secret.items, 'base64');
  } else if (user) chownSync(folder, user.uid, user.gid);
  return folder;
}

/** As a kubelet does it: through links into a folder that has another name each time. */
function project(folder: string, data: object, items, encoding: BufferEncoding) {
  const files = items ?? Object.keys(data).map((key) => ({ key, path: key }));
  const real = `..${Date.now()}`;
  for (const { key, path } of files) {
    mkdirSync(dirname(join(folder, real, path)), { recursive: true });
    writeFileSync(join(folder, real, path), data[key], encoding);
  }
  for (const top of new Set<string>(files.map(({ path }) => path.split('/')[0])))
    symlinkSync(join(real, top), join(folder, top));
  chmodSync(folder, 0o755);
}
