import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import {
  appendLeaf,
  consistencyProof,
  inclusionProof,
  leafHash,
  rootHash,
} from '../../src/receipts/merkle.js';
import { RunningTree, verifyConsistency, verifyInclusion } from '../../src/receipts/proofs.js';

const digest = (...parts) => createHash('sha256').update(Buffer.concat(parts)).digest();

/** RFC 6962's definition, word for word. */
function referenceRoot(payloads) {
  if (payloads.length === 0) return digest();
  if (payloads.length === 1) return digest(Buffer.of(0), payloads[0]);
  let split = 1;
  while (split * 2 < payloads.length) split *= 2;
  return digest(Buffer.of(1), referenceRoot(payloads.slice(0, split)), referenceRoot(payloads.slice(split)));
}

async function storedLog(size) {
  const payloads = Array.from({ length: size }, (_, index) => Buffer.from(`leaf ${index}`));
  const rows = [];
  const read = async (level, index) => rows[(index + 1) * 2 ** level - 1][level];
  for (const [index, payload] of payloads.entries())
    rows.push(await appendLeaf(index, leafHash(payload), read));
  return { payloads, read };
}

describe('the Merkle log', () => {
  test('stored and running roots are those that RFC 6962 defines', async () => {
    const { payloads, read } = await storedLog(70);
    const running = new RunningTree();
    for (let size = 0; size <= 70; size++) {
      const expected = referenceRoot(payloads.slice(0, size));
      expect(await rootHash(size, read)).toEqual(expected);
      expect(running.root()).toEqual(expected);
      if (size < 70) running.append(leafHash(payloads[size]));
    }
  });

  test('every proof in logs of up to 34 leaves checks, and only for its own leaf or tree', async () => {
    const { payloads, read } = await storedLog(34);
    const heads = payloads.map((_, last) => ({
      size: last + 1,
      root: referenceRoot(payloads.slice(0, last + 1)),
    }));
    const other = leafHash(Buffer.from('other'));
    for (const head of heads) {
      for (let index = 0; index < head.size; index++) {
        const inclusion = await inclusionProof(index, head.size, read);
        expect(verifyInclusion(leafHash(payloads[index]), index, head, inclusion)).toBe(true);
        expect(verifyInclusion(other, index, head, inclusion)).toBe(false);
        const consistency = await consistencyProof(index + 1, head.size, read);
        expect(verifyConsistency(heads[index], head, consistency)).toBe(true);
        expect(verifyConsistency({ size: index + 1, root: other }, head, consistency)).toBe(false);
      }
    }
  });

  test('a log of 2^40 leaves costs at most 40 reads to append to or to sum up', async () => {
    let reads = 0;
    const read = async (_level, index) => {
      expect(Number.isInteger(index)).toBe(true);
      reads++;
      return digest();
    };
    expect(await appendLeaf(2 ** 40 - 1, digest(), read)).toHaveLength(41);
    expect(reads).toBe(40);
    await rootHash(2 ** 40 - 1, read);
    expect(reads).toBe(80);
  });

  test('no proof is made for a leaf or size outside the log', async () => {
    const { read } = await storedLog(3);
    await expect(inclusionProof(3, 3, read)).rejects.toThrow('no leaf 3');
    await expect(consistencyProof(0, 3, read)).rejects.toThrow('No proof');
    await expect(consistencyProof(3, 2, read)).rejects.toThrow('No proof');
  });
});

const VECTORS = '../shared/data/merkle';
const withVectors = existsSync(VECTORS) ? describe : describe.skip;

withVectors(`transparency-dev's proof vectors (skipped without ${VECTORS})`, () => {
  const bytes = (text) => Buffer.from(text, 'base64');
  const head = (size, root) => ({ size, root: bytes(root) });

  test.each([
    [
      'inclusion',
      (c, proof) => verifyInclusion(bytes(c.leafHash), c.leafIdx, head(c.treeSize, c.root), proof),
    ],
    ['consistency', (c, proof) => verifyConsistency(head(c.size1, c.root1), head(c.size2, c.root2), proof)],
  ])('all 98 %s cases agree', (file, check) => {
    const cases = JSON.parse(readFileSync(`${VECTORS}/${file}.json`, 'utf8'));
    expect(cases).toHaveLength(98);
    const wrong = cases.filter((each) => check(each, (each.proof ?? []).map(bytes)) === each.wantErr);
    expect(wrong.map((each) => each.name)).toEqual([]);
  });
});
