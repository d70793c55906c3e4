import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { createSecureContext, type SecureContext } from 'node:tls';
import { DeadheatError, messageOf } from '../protocol/errors.js';
import { isPem, type TlsSettings } from './tls-settings.js';

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;
const PURPOSES = { serverAuth: '1.3.6.1.5.5.7.3.1', clientAuth: '1.3.6.1.5.5.7.3.2' };
const PARTS = { ca: 'CA', cert: 'certificate', key: 'key' };

type Part = keyof typeof PARTS;
type Pems = Readonly<Record<Part, string | undefined>>;

export interface Loaded {
  readonly pems: Pems;
  readonly context: SecureContext;
  readonly own: X509Certificate | undefined;
}

/** A process's CA, certificate and key, as they last were on disk in a usable state. */
export class Certificates {
  private static readonly bySettings = new WeakMap<TlsSettings, Certificates>();
  /** Why the files as they are now are not in use. */
  refusal: string | undefined;
  private loaded: Loaded | undefined;

  static of(settings: TlsSettings): Certificates {
    if (!Certificates.bySettings.has(settings)) Certificates.bySettings.set(settings, new Certificates(settings));
    return Certificates.bySettings.get(settings)!;
  }

  private constructor(private readonly settings: TlsSettings) {}

  /** Reads the files. A renewal may be half written, so it fails only if they have never been usable. */
  latest(): Loaded {
    try {
      const pems = { ca: this.read('ca'), cert: this.read('cert'), key: this.read('key') };
      if (JSON.stringify(pems) !== JSON.stringify(this.loaded?.pems)) this.loaded = this.load(pems);
      this.refusal = undefined;
    } catch (error) {
      if (!this.loaded) throw error;
      this.refusal = messageOf(error);
    }
    return this.loaded!;
  }

  private read(part: Part): string | undefined {
    const source = this.settings[part];
    if (source === undefined || isPem(source)) return source;
    try {
      return readFileSync(source, 'utf8');
    } catch (error) {
      throw this.fault(part, `can't be read (${(error as NodeJS.ErrnoException).code}). Check its path and its owner.`);
    }
  }

  private load(pems: Pems): Loaded {
    const [authorities, chain] = [this.parse('ca', pems.ca), this.parse('cert', pems.cert)];
    const [own] = chain;
    if (own) {
      this.checkKey(own, pems.key!);
      this.checkDates(own);
      if (this.settings.name !== undefined) this.checkForService(chain, authorities, this.settings.name);
    }
    try {
      return { pems, own, context: createSecureContext(pems) };
    } catch (error) {
      throw this.fault('cert', `can't be used: ${messageOf(error)}. Issue another.`);
    }
  }

  private parse(part: Part, pem: string | undefined): X509Certificate[] {
    if (pem === undefined) return [];
    try {
      const blocks = pem.match(CERTIFICATE) ?? [''];
      if (blocks.length < pem.split('-----BEGIN CERTIFICATE').length - 1) throw new Error('cut short');
      return blocks.map((block) => new X509Certificate(block));
    } catch {
      throw this.fault(part, 'is not whole certificates in PEM form, which start with -----BEGIN CERTIFICATE-----.');
    }
  }

  private checkKey(own: X509Certificate, pem: string): void {
    let matches: boolean;
    try {
      // Without a passphrase, OpenSSL would ask for one at the terminal.
      matches = own.checkPrivateKey(createPrivateKey({ key: pem, passphrase: '' }));
    } catch {
      throw this.fault('key', 'is not a private key in PEM form without a passphrase.');
    }
    if (!matches) throw this.fault('key', "is not the certificate's key. Give the pair that was issued together.");
  }

  private checkDates(own: X509Certificate): void {
    const [from, to] = [new Date(own.validFrom), new Date(own.validTo)];
    if (to.getTime() < Date.now()) throw this.fault('cert', `expired at ${to.toISOString()}. Renew it.`);
    if (from.getTime() > Date.now())
      throw this.fault('cert', `is not valid until ${from.toISOString()}. Check this machine's clock.`);
  }

  /** What other services would hold against it. They do the real check, but could only say so from afar. */
  private checkForService(chain: X509Certificate[], authorities: X509Certificate[], name: string): void {
    const own = chain[0]!;
    if (!(isIP(name) ? own.checkIP(name) : own.checkHost(name))) {
      const names = own.subjectAltName ?? 'no alternative names';
      const remedy = 'Add that name to it, or give one of its names to `serve --advertise`.';
      throw this.fault('cert', `is not for ${name}, by which others reach this service. It has ${names}. ${remedy}`);
    }
    const signers = authorities.filter(({ publicKey }) => chain.some((link) => link.verify(publicKey)));
    if (signers.length > 0 && signers.every(({ validTo }) => Date.parse(validTo) < Date.now()))
      throw this.fault('ca', `expired at ${new Date(signers[0]!.validTo).toISOString()}. Renew it.`);
    if (authorities.length > 0 && signers.length === 0)
      throw this.fault('cert', 'is not signed by the CA. Give its CA, and put any intermediate certificates after it.');
    for (const purpose of this.settings.mutual ? (['serverAuth', 'clientAuth'] as const) : (['serverAuth'] as const)) {
      if (own.keyUsage?.includes(PURPOSES[purpose]) === false)
        throw this.fault('cert', `lacks the extended key usage ${purpose}. Issue it with that.`);
    }
  }

  private fault(part: Part, rest: string): DeadheatError {
    const source = this.settings[part] ?? '';
    // What is not a short path may be a key that has lost its first line.
    const shown = /^[^\n]{1,300}$/.test(source) && !isPem(source) && !/[A-Za-z\d+/]{60}/.test(source);
    return new DeadheatError('INVALID_ARGUMENT', `The TLS ${PARTS[part]}${shown ? ` ${source}` : ''} ${rest}`);
  }
}
