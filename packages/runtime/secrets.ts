import { unescape as decodePercents } from 'node:querystring';

/** One in a query runs to the next parameter or space, or to the end of a message in JSON. */
const URL_PASSWORD =
  /(?<=:\/\/[^\s:/@]{0,200}:)[^\s/]{1,1000}(?=@)|(?<=[?&]\w{0,20}password=)[^\s&]+?(?=[\s&]|"\}$|$)/gi;
const ISSUED_TOKEN = /dh_[\w-]{43}/g;
const PRIVATE_KEY = /(?<=-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)[^-]+/g;
/** A shorter one would be found in ordinary words, which gives it away too. */
const SECRET_LENGTH_MIN = 8;

/** Hides these tokens and these URLs' passwords wherever they stand, and whatever else has a secret's form. */
export function hidingSecrets(
  tokens: readonly (string | undefined)[],
  urls: readonly string[],
): (text: string) => string {
  const passwords = urls.flatMap((url) => url.match(URL_PASSWORD) ?? []);
  const secrets = [...tokens, ...passwords, ...passwords.map((password) => decodePercents(password))]
    .filter((secret): secret is string => secret !== undefined && secret.length >= SECRET_LENGTH_MIN)
    .sort((a, b) => b.length - a.length);
  return (text) => {
    const shown = (text.includes('://') ? text.replace(URL_PASSWORD, '***') : text)
      .replace(ISSUED_TOKEN, 'dh_***')
      .replace(PRIVATE_KEY, '***');
    return secrets.reduce((rest, secret) => rest.replaceAll(secret, '***'), shown);
  };
}
