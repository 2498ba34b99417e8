import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, test } from '@jest/globals';
import { loadConfig } from '../../src/config/load.js';
import { createRulebook } from '../../src/policy/rulebook.js';
import { inputOf } from '../support/rulebook.js';

const DATA = resolve('../shared/data/ctrl');
const withData = existsSync(DATA) ? test : test.skip;
const STRICTNESS = ['allow', 'pending', 'deny'];

async function judgeRows(keep: (row) => boolean) {
  const rows = readFileSync(`${DATA}/oracle.jsonl`, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const rulebooks = new Map();
  for (const bundle of new Set(rows.map((row) => row.bundle))) {
    const [servers, policy, risk] = ['servers', 'policy', 'risk'].map(
      (name) => `${DATA}/${bundle}/${name}.yaml`,
    );
    rulebooks.set(bundle, createRulebook(loadConfig({ servers, policy, risk })));
  }
  return Promise.all(
    rows.filter(keep).map(async (row) => {
      const { server, tool, env, args } = row;
      return {
        row,
        ours: await rulebooks.get(row.bundle).judge(inputOf({ agent: 'local', server, tool, env, args })),
      };
    }),
  );
}

const isClean = (row) => !row.swallowed && !row.quirks;

withData("where ctrl hid no fault, decision, policy and risk are ctrl's (needs ctrl's oracle)", async () => {
  const judged = await judgeRows(isClean);
  expect(judged.length).toBeGreaterThan(500);
  for (const { row, ours } of judged) {
    const { decision, policyId, risk } = ours;
    expect({ ...row, decision, policy_id: policyId, risk_mode: risk.mode, risk_score: risk.score }).toEqual(
      row,
    );
  }
});

withData("elsewhere we are at least as strict, and never fail open (needs ctrl's oracle)", async () => {
  const judged = await judgeRows((row) => !isClean(row));
  expect(judged.length).toBeGreaterThan(100);
  const laxer = judged.filter(
    ({ row, ours }) =>
      STRICTNESS.indexOf(ours.decision) < STRICTNESS.indexOf(row.decision) ||
      (row.fails_open && ours.decision === 'allow'),
  );
  expect(laxer.map(({ row, ours }) => ({ row, risk: ours.risk }))).toEqual([]);
});
