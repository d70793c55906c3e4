import { DeadheatError, messageOf } from '../protocol/errors.js';

export const LOOPBACK = '127.0.0.1';

export function joinAddress(host: string, port: number): string {
  return host.includes(':') && !host.startsWith('[') ? `[${host}]:${port}` : `${host}:${port}`;
}

export function hostOf(address: string): string {
  return address.slice(0, address.lastIndexOf(':')).replace(/^\[|\]$/g, '');
}

export function portOf(address: string): number {
  return Number(address.slice(address.lastIndexOf(':') + 1));
}

export function cannotListen(address: string, error: unknown, flag = '--port'): DeadheatError {
  if (!messageOf(error).includes('EADDRINUSE')) {
    return new DeadheatError(
      'INVALID_ARGUMENT',
      `Can't listen on ${address}: ${messageOf(error)}. Check --host and ${flag}.`,
    );
  }
  return new DeadheatError(
    'PORT_IN_USE',
    `${address} is in use. Stop what listens there, or choose another port with ${flag}.`,
  );
}
