import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, describe, expect, test } from '@jest/globals';
import { parseListen } from '../../src/config/listen.js';
import { loadConfig } from '../../src/config/load.js';
import { watchConfig } from '../../src/config/watch.js';
import { ROOT, tempFolder, until } from '../support/gateway.js';

const folder = tempFolder();
afterAll(() => rmSync(folder, { recursive: true }));

function save(name, text) {
  const file = join(folder, name);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
  return file;
}

const load = (text, env = {}) => loadConfig({ config: save('c.yaml', text), env });
const loadCtrl = (flag, text) => loadConfig({ [flag]: save(`${flag}.yaml`, text), env: {} });

function failure(text, env?) {
  try {
    load(text, env);
  } catch (error) {
    expect(error.code).toBe('config');
    return error.message.replaceAll(`${folder}/`, '');
  }
  throw new Error('It loaded.');
}

const STDIO = 'servers:\n  - name: files\n    command: node\n';

describe('an error gives file, line and cause', () => {
  test.each([
    ['\n\npolices: []', 'c.yaml:3: unknown key "polices"; did you mean "policies"?'],
    [`${STDIO}    timout: 5s`, 'c.yaml:4: servers[0]: unknown key "timout"; did you mean "timeout"?'],
    ['temporal:\n  tls: { crt: a }', 'c.yaml:2: temporal.tls: unknown key "crt"; did you mean "cert"?'],
    ['polcy: []', 'did you mean "policies"?'],
    ['Mode: observe', 'did you mean "mode"?'],
    ['mode: observe\nmode: enforce', 'c.yaml:2: repeated key "mode", first on line 1'],
    ['limits:\n\tdepth: 3', 'c.yaml:2: YAML cannot be indented with tabs'],
    ['mode:\u00a0observe\nstate: a', 'c.yaml:1: this line has a no-break space'],
    ['state: a\rmode: watch', 'c.yaml:2: mode: '],
    ['mode: watch', 'c.yaml:1: mode: expected enforce or observe'],
    ['approvals:\n  hold: 45', 'c.yaml:2: approvals.hold: expected a duration'],
    ['timing: { sweep: 0s }', 'timing.sweep: expected a duration from 1ms to 24d'],
    ['listen: localhost', 'c.yaml:1: listen: expected an address'],
    ['ledger: mysql://db/x', 'expected a postgres:// URL'],
    ['agents:\n# - nobody', 'c.yaml:1: agents: has no value'],
    [
      'policies:\n  - { id: a, match: { tool: }, effect: allow }',
      'c.yaml:2: policies[0].match.tool: has no value',
    ],
    ['policies:\n  - { id: a, effect: allow }', 'c.yaml:2: policies[0].match: is required'],
    [
      'policies:\n  - id: a\n    match: {}\n    effect: allow\n    deny: args.a >',
      'c.yaml:5: policies[0].deny: ',
    ],
    ['tools:\n  - match: {}\n    summary: Pay {{ args.a', 'c.yaml:3: tools[0].summary: this {{'],
    [
      'tools:\n  - match: {}\n    target: {{ args.a }}',
      'c.yaml:3: "{" starts a YAML mapping; put the value in quotes',
    ],
    [
      'tools:\n  - match: {}\n    undo: { call: { tool: t, args: { a: ["{{ 1 + }}"] } } }',
      'undo.call.args.a[0]: ',
    ],
    [
      'tools:\n  - match: {}\n    context: { a.b: { call: { tool: t }, value: "1 +" } }',
      'context.a.b.value: ',
    ],
    [
      `${STDIO}tools:\n  - match: {}\n    instead: { server: file, tool: t }`,
      'unknown server "file"; did you mean "files"?',
    ],
    [`${STDIO}  - { name: files, command: x }`, 'c.yaml:4: servers[1].name: duplicate of servers[0].name'],
    [`${STDIO}    pack: filesytem`, 'unknown pack "filesytem"; did you mean "filesystem"?'],
    [`${STDIO}    pack: ./no.yaml`, 'c.yaml:4: servers[0].pack: there is no file no.yaml'],
    [`${STDIO}    transport: ws`, 'c.yaml:4: servers[0].transport: expected http, sse, stdio or client'],
    ['servers: [{ name: a, base_url: "localhost:3000" }]', 'expected a URL that starts with http'],
    [
      `${STDIO}agents: [{ name: a, token: t, servers: { files: { headers: {} } } }]`,
      'this stdio server takes env',
    ],
    ['risk:\n  modes: { safe: { score: 0 } }', 'c.yaml:2: risk.modes: must also hold review and danger'],
    [
      'risk:\n  rules:\n    - set_mode: dangr',
      'c.yaml:3: risk.rules[0].set_mode: "dangr" is not in risk.modes',
    ],
    ['risk:\n  rules:\n    - when: { args: { n: { gtt: 1 } } }', 'unknown operator "gtt"'],
    ['state: ${NOPE}', 'c.yaml:1: state: the variable NOPE is not set'],
    ['agents: [{ name: a, token: ${T} }]', 'put the value in quotes'],
    ['- a', 'c.yaml:1: expected a mapping'],
    ['risk: &a { vars: *a }', 'inside its own anchor'],
    [Buffer.from('\ufeffmode: observe', 'utf16le'), 'save it as UTF-8'],
  ])('%j', (text, message) => expect(failure(text)).toContain(message));

  test.each([
    'agents: [{ name: a, token: hunter2 }]\napprovers: [{ name: b, token: "${T}" }]',
    'agents: [{ name: a, token:hunter2 }]',
    'agents:\n  - name: a\n    token: *hunter2',
    'agents:\n  - name: a\n    token: !hunter2',
    'agents:\n  - name: a\n    token: |hunter2',
    'agents:\n  - name: a\n    token: "hunter2\\q"',
    'agents: [{ name: a, token: "${T} " }]',
    'servers: [{ name: a, base_url: "${T}" }]',
    'servers: [{ name: a, base_url: "http://a", headers: { A: "${T}\\n" } }]',
    'mode: ${T}',
  ])('and never a secret: %j', (text) => expect(failure(text, { T: 'hunter2' })).not.toContain('hunter2'));
});

describe('variables', () => {
  test('fill text, numbers and booleans, with defaults and an escape', () => {
    const config = load(
      'temporal: { port: "${PORT}", tls: "${TLS}", namespace: "${EMPTY:-prod}", task_queue: "$${PORT}" }',
      { PORT: '7000', TLS: 'true', EMPTY: '' },
    );
    expect(config.temporal).toMatchObject({
      port: 7000,
      tls: true,
      namespace: 'prod',
      task_queue: '${PORT}',
    });
  });

  test('cannot inject YAML or another variable, and are not hashed', () => {
    const text = `${STDIO}    env:\n      A: \${A}`;
    const config = load(text, { A: 'x\nmode: observe ${B}' });
    expect(config).toMatchObject({ mode: 'enforce', servers: [{ env: { A: 'x\nmode: observe ${B}' } }] });
    expect(config.sha256).toBe(load(text, { A: 'y' }).sha256);
    expect(config.sha256).not.toBe(load(`${text}.`, { A: 'y' }).sha256);
  });

  test('come from env_file, under the environment', () => {
    save('secrets.env', "\ufeffA='one # two'\r\n# note\r\nexport B=file\r\n");
    const { servers } = load(`env_file: secrets.env\n${STDIO}    args: ["\${A}", "\${B}"]`, { B: 'shell' });
    expect(servers[0].args).toEqual(['one # two', 'shell']);
  });

  test.each(['A=1\n  \nB=2\n', 'A=1\n  # note\n\tB=2', 'A=1\rB=2\r'])(
    'none is lost from the env_file %j',
    (text) => {
      save('secrets.env', text);
      const { servers } = load(`env_file: secrets.env\n${STDIO}    args: ["\${A}", "\${B:-lost}"]`);
      expect(servers[0].args).toEqual(['1', '2']);
    },
  );
});

test.each(['{{\u00a0args.id }}', '{{ args.id\u00a0}}'])(
  'a no-break space in the template %j is named',
  (summary) => {
    expect(() => load(`${STDIO}tools: [{ match: {}, summary: "${summary}" }]`)).toThrow('no-break space');
  },
);

test('a BOM, CRLF, comments and empty sections read like a clean file', () => {
  const saved = load(`\ufeff# mine\r\n---\r\n${STDIO.replaceAll('\n', ' # note\r\n')}tools:\r\n`);
  expect({ ...saved, sha256: '' }).toEqual({ ...load(STDIO), sha256: '' });
});

test('unquoted numbers keep their spelling where text is wanted, and large integers every digit', () => {
  const config = load(
    `${STDIO}    args: [1.10, 007, true, 12345678901234567890]\nrisk: { rules: [{ when: { args: { id: { eq: 9007199254740993 } } } }] }\nbudgets: [{ id: b, per: 1h, limit: 1.000000000000000001 }]`,
  );
  expect(config.servers[0].args).toEqual(['1.10', '007', 'true', '12345678901234567890']);
  expect(String(config.risk.rules[0].when.args.id.eq)).toBe('9007199254740993');
  expect(String(config.budgets[0].limit)).toBe('1.000000000000000001');
});

test('paths start at the file that gives them', () => {
  const pack = save(
    'packs/p.yaml',
    'name: p\nservers: ["*"]\ntools: [{ match: {}, paths: { args: [p], allow: [in] } }]',
  );
  const config = load(
    `ledger: l.db\nsigning_key: ~/k.pem\ncheckpoints: { to: audit }\n${STDIO}    pack: packs/p.yaml`,
  );
  expect(config).toMatchObject({
    state: join(folder, '.countersign'),
    ledger: join(folder, 'l.db'),
    signing_key: join(homedir(), 'k.pem'),
    checkpoints: { to: join(folder, 'audit') },
    servers: [{ cwd: folder, pack }],
    files: [join(folder, 'c.yaml'), pack],
  });
  const tools = [{ paths: { allow: [join(folder, 'packs/in')] } }];
  expect(config.packs.at(-1)).toMatchObject({ name: pack, servers: [], tools });
});

test('a guard on a misspelt server is a warning', () => {
  const { warnings } = load(`${STDIO}tools: [{ match: { server: file }, hide: true }]`);
  expect(warnings).toEqual([expect.stringContaining('did you mean "files"?')]);
});

test("a command is the server `default`, with the shell's variables but not the gateway's", () => {
  const { servers } = loadConfig({ command: ['npx', '${A}'], env: { KEY: 'k', COUNTERSIGN_TOKEN: 't' } });
  expect(servers).toMatchObject([{ name: 'default', command: 'npx', args: ['${A}'] }]);
  expect(servers[0].env).toEqual({ KEY: 'k' });
});

test('the default config needs no variable', () => {
  const config = loadConfig({ config: join(ROOT, 'config/countersign.yaml'), env: {} });
  expect(config).toMatchObject({ state: join(ROOT, '.countersign'), warnings: [] });
});

test.each([
  ['8080', '127.0.0.1', 8080],
  [':0', '127.0.0.1', 0],
  ['0.0.0.0:80', '0.0.0.0', 80],
  ['[::1]:8788', '::1', 8788],
])('listen: %s', (text, host, port) => expect(parseListen(text)).toEqual({ host, port }));

describe("ctrl's files", () => {
  test('are YAML 1.1 as PyYAML reads it', () => {
    const { risk } = loadCtrl(
      'risk',
      'risk: { rules: [{ when: { args: { n: { in: [yes, Off, y, 0777, 09, 1_0, 1e3, 1.0e+3, 0x1e3, "${A}"] } } } }] }',
    );
    expect(risk.rules[0].when.args.n.in).toEqual([true, false, 'y', 511, '09', 10, '1e3', 1000, 483, '${A}']);
  });

  test('load with warnings where ctrl says nothing', () => {
    const { policies, warnings } = loadCtrl(
      'policy',
      'version: 1\npolicies:\n  - &a { id: a, match: {}, effect: deny, effect: allow, note: x, reason: }\n  - { <<: *a, id: b, deny: "1 +" }',
    );
    expect(policies).toEqual([
      { id: 'a', match: {}, effect: 'allow' },
      { id: 'b', match: {}, effect: 'allow', deny: '1 +' },
    ]);
    for (const part of [
      ':1: unknown key "version"',
      ':3: repeated key',
      'unknown key "note"',
      ':4: policies[1].deny',
    ]) {
      expect(warnings.join('\n')).toContain(part);
    }
  });

  const SERVER = 'name: a, transport: http, base_url: "https://example.com"';

  test.each(['timeout: 30', 'pack: large', 'headers: { Key: "${UNSET}" }', 'reads: [a]', 'roots:'])(
    'load with a warning for %s on a server',
    (extra) => {
      const { servers, warnings } = loadCtrl('servers', `servers: [{ ${SERVER}, ${extra} }]`);
      expect(servers).toEqual(loadCtrl('servers', `servers: [{ ${SERVER} }]`).servers);
      expect(warnings).toEqual([expect.stringMatching(/:1: servers\[0\]\.\w+: .*the key is ignored/)]);
    },
  );

  test('keep a key of ours that can be used, and say that ctrl would not', () => {
    const { policies, warnings } = loadCtrl(
      'policy',
      'policies: [{ id: a, match: { agent: 7, if: args.x }, effect: allow, approvals: 2 }]',
    );
    expect(policies).toEqual([{ id: 'a', match: { if: 'args.x' }, effect: 'allow' }]);
    expect(warnings).toEqual([
      expect.stringMatching(/approvals: .*ignored/),
      expect.stringMatching(/match.agent: .*ignored/),
      expect.stringContaining('match.if: ctrl ignores this key, and Countersign applies it'),
    ]);
    expect(loadCtrl('risk', 'risk: { rules: [{ when: { agent: 7 } }] }').risk.rules[0].when).toEqual({});
  });

  test('fail where ctrl fails', () => {
    expect(() => loadCtrl('policy', 'policies: [{ id: 1, match: {}, effect: allow }]')).toThrow(
      'id: expected text',
    );
    expect(() => loadCtrl('policy', 'servers: []')).toThrow('expected a top-level key "policies"');
  });

  test("are found through ctrl's variables, and replace one section of a config", () => {
    const policy = save('p.yaml', 'policies: [{ id: ctrl, match: {}, effect: allow, deny: risk.score > 5 }]');
    const alone = loadConfig({ env: { CTRL_POLICY_PATH: policy, CTRL_DB_PATH: join(folder, 'ctrl.db') } });
    expect(alone).toMatchObject({ policies: [{ id: 'ctrl' }], ledger: join(folder, 'ctrl.db') });
    expect(alone.warnings).toEqual([expect.stringContaining('--risk')]);
    const config = save('c.yaml', `${STDIO}policies: []`);
    expect(loadConfig({ config, policy })).toMatchObject({
      policies: [{ id: 'ctrl' }],
      servers: [{ name: 'files' }],
    });
  });
});

test('a watcher follows a rename-save and a symlink swap, and keeps the last good config', async () => {
  const version = (env) => `${STDIO}defaults: { env: ${env} }`;
  const config = save('watched/c.yaml', version('first'));
  const seen = [];
  const watcher = watchConfig({ config }, loadConfig({ config }), {
    onChange: (next) => seen.push(next.defaults.env),
    onError: (message) => seen.push(message),
  });
  const steps = [
    () => renameSync(save('watched/new', version('renamed')), config),
    () => writeFileSync(config, 'mode: ['),
    () => writeFileSync(config, ''),
    () => {
      symlinkSync(save('watched/real', version('linked')), `${config}.link`);
      renameSync(`${config}.link`, config);
    },
    () => watcher.reload(),
  ];
  for (const [done, step] of steps.entries()) {
    step();
    await until(() => seen.length > done);
  }
  watcher.close();
  const [broken, emptied] = [expect.stringContaining('c.yaml:1'), expect.stringContaining('names no server')];
  expect(seen).toEqual(['renamed', broken, emptied, 'linked', 'linked']);
});

test('a watcher follows Kubernetes, which swaps a link to the folder and removes the old one', async () => {
  const project = (env) => dirname(save(`mounted/..${env}/c.yaml`, `${STDIO}defaults: { env: ${env} }`));
  let current = project('first');
  const [data, config] = ['..data', 'c.yaml'].map((name) => join(dirname(current), name));
  symlinkSync('..first', data);
  symlinkSync('..data/c.yaml', config);
  const seen = [];
  const watcher = watchConfig({ config }, loadConfig({ config }), {
    onChange: (next) => seen.push(next.defaults.env),
    onError: (message) => seen.push(message),
  });
  for (const [done, env] of ['second', 'third'].entries()) {
    const next = project(env);
    symlinkSync(`..${env}`, `${data}_tmp`);
    renameSync(`${data}_tmp`, data);
    rmSync(current, { recursive: true });
    current = next;
    await until(() => seen.length > done);
  }
  watcher.close();
  expect(seen).toEqual(['second', 'third']);
});

test.each([
  ['oauth: { client_secret: s }', 'needs the client_id'],
  ['oauth: { grant: client_credentials, client_id: c }', 'with client_secret or private_key'],
  ['oauth: { client_id: c, client_secret: s, private_key: k }', 'not both'],
  ['oauth: {}, connection: shared', '`per: gateway`'],
  ['oauth: {}, headers: { AUTHORIZATION: x }', 'remove that from `headers`'],
  ["oauth: { scopes: ['a b'] }", 'one scope'],
])('a server with %s is refused', (settings, cause) => {
  expect(failure(`servers:\n  - { name: s, base_url: 'https://example.com/mcp', ${settings} }`)).toContain(
    cause,
  );
});
