import { createRequire } from 'node:module';
import { dirname } from 'node:path';

// By the package's own name, which means the same from src/ and from dist/src/.
const MANIFEST = 'countersign/package.json';
const require = createRequire(import.meta.url);

export const packageRoot = (): string => dirname(require.resolve(MANIFEST));

export const packageVersion = (): string => (require(MANIFEST) as { version: string }).version;
