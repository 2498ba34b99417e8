import type { LogSource } from '../receipts/export.js';
import type { ConfigOptions } from './config-options.js';
import { withGateway } from './remote.js';

export function withLogSource<T>(options: ConfigOptions, use: (source: LogSource) => Promise<T>): Promise<T> {
  return withGateway(options, use);
}
