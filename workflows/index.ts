export { action } from './action.js';
export { webhooks } from './webhooks.js';
