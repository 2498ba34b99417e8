// No address here is dialled or looked up: the check is a plain function, and is given its answers.
import { expect, test } from '@jest/globals';
import { whyUnsafe } from '../../src/upstream/oauth/addresses.js';

const NAMES = {
  'login.example.com': ['203.0.113.7', '2001:db8::7'],
  'inside.example.com': ['203.0.113.7', '10.1.2.3'],
  'self.example.com': ['127.0.0.1'],
  'link.example.com': ['169.254.0.9'],
};
const why = (address, base_url = 'https://mcp.example.com/mcp', issuer?) =>
  whyUnsafe(new URL(address), { base_url, oauth: { issuer } }, async ({ hostname }) => NAMES[hostname]);

test.each(['https://login.example.com/token', 'https://mcp.example.com/token', 'https://203.0.113.7/'])(
  'a hosted server may name %s',
  async (address) => expect(await why(address)).toBeUndefined(),
);

test.each([
  ['http://login.example.com/', 'not an https'],
  ['http://mcp.example.com/', 'not an https'],
  ['javascript:alert(1)', 'not an https'],
  ['file:///etc/hosts', 'not an https'],
  ['https://me:pw@login.example.com/', 'user name'],
  ...[
    '10.0.0.1',
    '172.31.0.1',
    '192.168.1.1',
    '100.64.0.1',
    '[fd12::1]',
    '[64:ff9b::a00:1]',
    '[::ffff:10.0.0.1]',
  ]
    .concat('127.0.0.1', '2130706433', '0x7f.1', '0177.0.0.1', '[::1]', '[::ffff:127.0.0.1]')
    .concat('localhost', 'LOCALHOST.', 'a.localhost', 'inside.example.com', 'self.example.com')
    .map((host) => [`https://${host}/`, 'private']),
  ['http://127.0.0.1:6379/', 'private'],
  ...[
    '169.254.0.9',
    '[::ffff:169.254.0.9]',
    '[fe80::1]',
    '0.0.0.0',
    '[::]',
    '224.0.0.1',
    'link.example.com',
  ].map((host) => [`https://${host}/`, 'reserved']),
])('a hosted server may not name %s', async (address, cause) => expect(await why(address)).toContain(cause));

test('the addresses in the config vouch for their own kind, and none for a link-local one', async () => {
  const local = 'http://127.0.0.1:3000/mcp';
  expect(await why('http://localhost:4000/', local)).toBeUndefined();
  expect(await why('https://10.0.0.1/', local)).toContain('private');
  expect(await why('https://169.254.0.9/', local)).toContain('reserved');
  expect(await why('https://inside.example.com/', 'https://10.0.0.5/mcp')).toBeUndefined();
  expect(
    await why('https://inside.example.com/token', undefined, 'https://inside.example.com/t1'),
  ).toBeUndefined();
  expect(await why('https://10.0.0.1/', undefined, 'https://inside.example.com')).toContain('private');
});
