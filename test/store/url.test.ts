import { expect, test } from 'vitest';
import { parseEtcdUrl, storeKind, withoutPassword } from '../../packages/store/url.js';

test.for([
  ['embedded:.deadheat/data', 'embedded'],
  ['postgres://app:secret@db:5432/app?sslmode=verify-full', 'postgres'],
  ['postgresql:///app?host=/run/postgresql&user=app@example', 'postgres'],
  ['etcd://a:2379,[::1]:2379/team/app?compact=off', 'etcd'],
])('%s is a store URL', ([url, kind]) => {
  expect(storeKind(url!)).toBe(kind);
});

test.for([
  '',
  'embedded:',
  'mysql://app:secret@db/app',
  'host=db password=secret',
  'postgres://app:1/secret@db/app',
  'etcd://a',
  'etcd://a:2379,',
  'etcd://secret@a:2379',
  'etcd://root:1/secret@a:2379',
  'etcd://a:2379?cacert=ca.pem',
  'etcds://a:2379?cert=own.pem',
  'etcds://a:2379?ca=ca.pem',
  'etcd://a:2379/with:colon',
  'etcd://a:2379?compact=false',
])('"%s" is refused with the accepted forms, and is not quoted', (url) => {
  const message = expect.stringMatching(/^(?!.*secret).*embedded:.*postgres:.*etcd:/);
  expect(() => storeKind(url)).toThrow(expect.objectContaining({ code: 'INVALID_ARGUMENT', message }));
});

test('an etcd URL gives endpoints, a prefix and whether to compact', () => {
  expect(parseEtcdUrl('etcd://a:1/')).toEqual({ endpoints: ['a:1'], prefix: 'deadheat', compacts: true });
  expect(parseEtcdUrl('etcd://a:1,b:2/x/y/?compact=off')).toEqual({
    endpoints: ['a:1', 'b:2'],
    prefix: 'x/y',
    compacts: false,
  });
});

test('an etcd URL gives its user and its TLS files', () => {
  expect(parseEtcdUrl('etcds://me:p%2Fw@d@a:1,b:2/x?cacert=/ca&compact=off&cert=/c&key=/k')).toEqual({
    endpoints: ['a:1', 'b:2'],
    prefix: 'x',
    compacts: false,
    user: { name: 'me', password: 'p/w@d' },
    tls: { ca: '/ca', cert: '/c', key: '/k' },
  });
});

test.for([
  ['postgres://app:secret@db:5432/app', 'postgres://app:***@db:5432/app'],
  ['postgres://app:se@c/r:et@db/app', 'postgres://app:***@db/app'],
  [
    'postgres://db:5432/app?password=se@cret&sslpassword=x&a=b',
    'postgres://db:5432/app?password=***&sslpassword=***&a=b',
  ],
  ['postgres://app@db:5432/app', 'postgres://app@db:5432/app'],
  ['etcd://a:1,b:2/x', 'etcd://a:1,b:2/x'],
])('%s is shown as %s', ([url, shown]) => {
  expect(withoutPassword(url!)).toBe(shown);
});
