import { execFileSync } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { copyFileSync, writeFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { tempFolder } from './scratch.js';

const HOUR_MS = 3_600_000;

export interface Pair {
  cert: string;
  key: string;
}

interface Wish {
  names?: string[];
  subject?: string;
  usage?: string;
  /** From now. */
  hours?: [from: number, to: number];
}

/** A new CA, made with openssl. Its certificate, and those that it issues, are files. */
export function newAuthority(subject = 'a test CA', life = [-100, 100]) {
  const folder = tempFolder();
  const openssl = (...args: string[]) => execFileSync('openssl', args, { cwd: folder, stdio: 'pipe' });
  const config = ['[ca]', 'default_ca=own', '[own]', 'database=index', 'new_certs_dir=.', 'rand_serial=yes'];
  const more = ['default_md=sha256', 'unique_subject=no', 'policy=any', '[any]', 'commonName=supplied'];
  writeFileSync(join(folder, 'config'), [...config, ...more].join('\n'));
  writeFileSync(join(folder, 'index'), '');
  let count = 0;

  const sign = (name: string, [from, to]: number[], extensions: string[], signer: string[]): Pair => {
    const [cert, key] = [join(folder, `${count}.crt`), join(folder, `${count++}.key`)];
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    writeFileSync(key, privateKey.export({ type: 'pkcs8', format: 'pem' }), { mode: 0o600 });
    writeFileSync(join(folder, 'extensions'), extensions.join('\n'));
    openssl('req', '-new', '-key', key, '-subj', `/CN=${name}`, '-out', 'request');
    const dates = ['-startdate', stamp(from!), '-enddate', stamp(to!)];
    const files = ['-config', 'config', '-in', 'request', '-extfile', 'extensions', '-keyfile', '0.key', '-out', cert];
    openssl('ca', '-batch', '-notext', ...files, ...dates, ...signer);
    return { cert, key };
  };

  const ca = sign(subject, life, ['basicConstraints=critical,CA:true'], ['-selfsign']).cert;
  return {
    ca,
    issue({
      names = ['127.0.0.1'],
      subject = 'a service',
      usage = 'serverAuth,clientAuth',
      hours = [-1, 24],
    }: Wish = {}) {
      const alternatives = names.map((name) => `${isIP(name) ? 'IP' : 'DNS'}:${name}`);
      return sign(subject, hours, [`subjectAltName=${alternatives}`, `extendedKeyUsage=${usage}`], ['-cert', ca]);
    },
  };
}

/** Writes a new pair over the files of an old one. */
export function renew(files: Pair, next: Pair) {
  copyFileSync(next.cert, files.cert);
  copyFileSync(next.key, files.key);
}

function stamp(hoursFromNow: number) {
  return new Date(Date.now() + hoursFromNow * HOUR_MS).toISOString().replace(/[-:T]|\.\d+/g, '');
}
