// Records and receipts are mostly the same words, so SQLite keeps them deflated against a dictionary of those words.
import { deflateSync, inflateSync } from 'node:zlib';
import type { Envelope } from '../../core/views.js';

/** A column that holds text, or that text packed. */
export type Packable = string | Buffer;

// Part of the stored format: with any change to these, what was packed cannot be read.
const RECORD_WORDS = Buffer.from(
  [
    '"source":"caller","value":"gateway","user":"","sessionName":"","executor":"client","traceparent":"00-',
    '"asked":{"at":,"escalated":false,"earlier":[],"tokens":[],"byPolicy":true},"pending","denied","failed",',
    '"votes":[{"by":"","channel":"api","vote":"approve","at":"20","reversal":{"state":"available","until":null,',
    '"purgeAt":null,"kind":"idempotent","window":"until_changed","kind":"read","window":"none","direct":true,',
    '{"id":"","hash":"","identity":"","key":null,"agent":"","env":"dev","server":"","tool":"","kind":"once",',
    '"window":86400000,"targets":[],"redact":[],"origin":{"type":"call"},"grants":[],"sharedWith":[],"session":"',
    '","observed":false,"canElicit":false,"status":"succeeded","executed":"yes","reason":null,"createdAt":1',
    ',"expiresAt":1,"votes":[],"uncollected":false,"runId":"","verdict":{"decision":"allow","policyId":"',
    '","risk":{"mode":"safe","score":0,"reasons":[]},"reversible":false,"rule":{"roles":[],"quorum":1,',
    '"notOwner":false,"channels":["api","slack"],"expiresMs":86400000,"holdMs":45000,"rememberMs":86400000,',
    '"standingMs":28800000},"configSha256":"","pins":{},"frozen":{"definition":"","address":"","kind":"once",',
    '"effectKey":"none","call":""},"sentSha256":"","probed":false,"basis":{"serverName":""}},"claim":{"at":1',
    ',"sendBy":1,"answered":true},"ending":{"at":1,"resultSha256":""},"receipt":',
  ].join(''),
);
const RECEIPT_WORDS = Buffer.from(
  [
    '"denied","failed","pending","client","user":"","approvals":[{"by":"","channel":"api","vote":"approve","at":"20',
    '{"payloadType":"application/vnd.in-toto+json","payload":"","signatures":[{"keyid":"","sig":"=="}]}\n',
    '{"_type":"https://in-toto.io/Statement/v1","subject":[{"name":"","digest":{"sha256":""}}],',
    '"predicateType":"urn:countersign:receipt:v1","predicate":{"request_id":"","status":"succeeded",',
    '"executed":"yes","reason":null,"agent":"","grants":[],"env":"dev","server":"","tool":"","session":null,',
    '"executor":"gateway","origin":{"type":"call"},"mode":"enforce","decision":"allow","policy_id":"',
    '","config_sha256":"","risk":{"mode":"safe","score":0,"reasons":[]},"approvals":[],"pins":{},"sent_sha256":"',
    '","result_sha256":"","created_at":"20Z","sent_at":"20Z","ended_at":"20Z","log":"countersign/","log_index":',
  ].join(''),
);

/** Setting up the default window would take longer than the packing. */
const SMALL = { windowBits: 13, memLevel: 5, chunkSize: 4000 };

export const packRecord = (json: string): Buffer => deflateSync(json, { ...SMALL, dictionary: RECORD_WORDS });

export const unpackRecord = (stored: Packable): string =>
  typeof stored === 'string'
    ? stored
    : inflateSync(stored, { ...SMALL, dictionary: RECORD_WORDS }).toString();

/** The signed bytes follow the rest of the envelope on a line of their own, since base64 would hide their words. */
export function packReceipt(envelope: Envelope): Buffer {
  const rest = Buffer.from(`${JSON.stringify({ ...envelope, payload: '' })}\n`);
  const whole = Buffer.concat([rest, Buffer.from(envelope.payload, 'base64')]);
  return deflateSync(whole, { ...SMALL, dictionary: RECEIPT_WORDS });
}

export function unpackReceipt(stored: Packable): Envelope {
  if (typeof stored === 'string') return JSON.parse(stored) as Envelope;
  const whole = inflateSync(stored, { ...SMALL, dictionary: RECEIPT_WORDS });
  const end = whole.indexOf('\n');
  return {
    ...(JSON.parse(whole.toString('utf8', 0, end)) as Envelope),
    payload: whole.toString('base64', end + 1),
  };
}
