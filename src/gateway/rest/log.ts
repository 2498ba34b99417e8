import { z } from 'zod';
import { ok } from '../../core/result.js';
import { wholeNumber } from './fields.js';
import { asItems, mapResult, route } from './route.js';
import { component, envelopeList, listOf } from './views.js';

const ENTRIES_MAX = 1000;

const proof = component('Proof', z.object({ hashes: z.array(z.string()).describe('In base64.') }));
const asProof = (hashes: string[]) => ({ hashes });

export const logRoutes = [
  route({
    name: 'exportReceipts',
    method: 'get',
    path: '/v1/actions/:id/proof',
    who: 'approver',
    summary: "A request's receipts with their proofs, as the file that `receipts verify` checks",
    contentType: 'application/jsonl; charset=utf-8',
    answer: z.string(),
    handle: ({ gate, who, id }) => gate.proof(who, id),
  }),
  route({
    name: 'listKeys',
    method: 'get',
    path: '/v1/keys',
    who: 'anyone',
    summary: 'The public keys that have signed receipts',
    answer: listOf('KeyList', z.object({ keyid: z.string(), pem: z.string() })),
    handle: async ({ gate }) => ok({ items: await gate.log.keys() }),
  }),
  route({
    name: 'checkpoint',
    method: 'get',
    path: '/v1/log/checkpoint',
    who: 'anyone',
    summary: "The log's size and root, as a signed note",
    contentType: 'text/plain; charset=utf-8',
    answer: z.string(),
    handle: async ({ gate }) => ok(await gate.log.checkpoint()),
  }),
  route({
    name: 'listEntries',
    method: 'get',
    path: '/v1/log/entries',
    who: 'approver',
    summary: 'Receipts in log order',
    query: z.strictObject({
      from: wholeNumber(0).default(0),
      limit: wholeNumber(1).max(ENTRIES_MAX).default(100),
    }),
    answer: envelopeList,
    handle: async ({ gate, who, query }) => asItems(await gate.log.entries(who, query.from, query.limit)),
  }),
  route({
    name: 'inclusionProof',
    method: 'get',
    path: '/v1/log/inclusion',
    who: 'approver',
    summary: 'Proof that a receipt is in the log of a given size',
    query: z.strictObject({ index: wholeNumber(0), size: wholeNumber(1) }),
    answer: proof,
    handle: async ({ gate, who, query }) =>
      mapResult(await gate.log.inclusion(who, query.index, query.size), asProof),
  }),
  route({
    name: 'consistencyProof',
    method: 'get',
    path: '/v1/log/consistency',
    who: 'approver',
    summary: 'Proof that the log only grew between two sizes',
    query: z.strictObject({ from: wholeNumber(0), to: wholeNumber(0) }),
    answer: proof,
    handle: async ({ gate, who, query }) =>
      mapResult(await gate.log.consistency(who, query.from, query.to), asProof),
  }),
];
