const UNTRUSTED = /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)|CERT_SIGNATURE_FAILURE|CERT_UNTRUSTED|INVALID_CA/;
/** grpc-js's words for a connection that ended before any HTTP/2, which is all that a TLS port tells a plain caller. */
export const HUNG_UP = /Last error: (Failed to connect|Protocol error|read ECONNRESET|write EPIPE)/;

interface TlsError {
  readonly code?: unknown;
  readonly message?: string;
  readonly host?: string;
  readonly cert?: { readonly subjectaltname?: string };
}

/** The cause and the remedy, if a connection failed over TLS and not over the network. */
export function explainTlsFailure(error: unknown, caSetting = 'DEADHEAT_TLS_CA'): string | undefined {
  const { code, message = '', host, cert } = Object(error) as TlsError;
  if (UNTRUSTED.test(String(code)))
    return `its TLS certificate is not signed by a CA that is trusted here. Give its CA's file in ${caSetting}`;
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') {
    const names = cert?.subjectaltname ?? 'no alternative names';
    return `its TLS certificate is not for ${host}. It has ${names}. Use one of its names, or add this one to it`;
  }
  if (code === 'CERT_HAS_EXPIRED') return "its TLS certificate, or its CA's, has expired. Renew it";
  if (code === 'CERT_NOT_YET_VALID') return "its TLS certificate is not valid yet. Check both machines' clocks";
  if (code === 'INVALID_PURPOSE')
    return 'its TLS certificate lacks the extended key usage serverAuth. Issue it with that';
  if (/wrong version number|packet length too long/.test(message))
    return 'it does not speak TLS. Turn TLS on there, or off here';
  return undefined;
}
