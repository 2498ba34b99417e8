import { createPublicKey, type KeyObject, sign } from 'node:crypto';
import type { Signer } from '../core/receipt.js';
import type { PublicKeyView } from '../core/views.js';
import {
  describeKey,
  noteKeyId,
  PAYLOAD_TYPE,
  PREDICATE_TYPE,
  signedBytes,
  type Statement,
  STATEMENT_TYPE,
} from './format.js';

/** `privateKey` is asked before every signature, so that a rotation takes effect at once. */
export function createSigner(privateKey: () => KeyObject): Signer {
  let known: { secret: KeyObject; publicKey: KeyObject; view: PublicKeyView } | undefined;

  function current() {
    const secret = privateKey();
    if (known?.secret !== secret) {
      const publicKey = createPublicKey(secret);
      known = { secret, publicKey, view: describeKey(publicKey) };
    }
    return known;
  }

  return {
    publicKey: () => current().view,

    signReceipt(actionHash, predicate) {
      const { secret, view } = current();
      const statement: Statement = {
        _type: STATEMENT_TYPE,
        subject: [{ name: `${predicate.server}/${predicate.tool}`, digest: { sha256: actionHash } }],
        predicateType: PREDICATE_TYPE,
        predicate,
      };
      const payload = Buffer.from(JSON.stringify(statement));
      return {
        payloadType: PAYLOAD_TYPE,
        payload: payload.toString('base64'),
        signatures: [{ keyid: view.keyid, sig: sign(null, signedBytes(payload), secret).toString('base64') }],
      };
    },

    signCheckpoint({ origin, size, root }) {
      const { secret, publicKey } = current();
      const text = `${origin}\n${size}\n${root.toString('base64')}\n`;
      const signature = Buffer.concat([noteKeyId(origin, publicKey), sign(null, Buffer.from(text), secret)]);
      return `${text}\n— ${origin} ${signature.toString('base64')}\n`;
    },
  };
}
