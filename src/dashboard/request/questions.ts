import type { RequestView } from '../../core/views.js';
import { actionPath, send } from '../data/api.js';
import { requestHref } from '../data/route.js';
import { ask } from '../parts/question.js';
import { subjectOf } from '../../core/headline.js';

export const post = ({ id }: RequestView, verb: string, body?: object): Promise<RequestView> =>
  send('POST', `${actionPath(id)}/${verb}`, body);

function open({ id }: RequestView): void {
  location.hash = requestHref(id);
}

export const askToReject = (request: RequestView): void =>
  ask({
    title: 'Reject this request',
    subject: subjectOf(request),
    consequence: 'Nothing is sent. The agent is given your reason, and it goes into the receipt.',
    field: { label: 'Reason for the agent', required: false },
    verb: 'Reject',
    tone: 'danger',
    act: (comment) => post(request, 'reject', { hash: request.hash, comment: comment || undefined }),
  });

export const askToWithdraw = (request: RequestView): void =>
  ask({
    title: 'Withdraw this request',
    subject: subjectOf(request),
    consequence: 'Nothing is sent. Unlike a rejection, this leaves the agent free to ask again.',
    verb: 'Withdraw',
    act: () => post(request, 'withdraw'),
  });

export const askToSettle = (request: RequestView, executed: 'yes' | 'no'): void =>
  ask({
    title: executed === 'yes' ? 'Record that it happened' : 'Record that it did not happen',
    subject: subjectOf(request),
    consequence:
      executed === 'yes'
        ? 'The request counts as succeeded. Your name and note go into a new receipt.'
        : 'The same call may then be sent again. If it did happen, it would happen twice.',
    field: { label: 'How do you know?', required: true },
    verb: 'Record',
    act: (note) => post(request, 'resolve', { executed, note }),
  });

export const askToRepeat = (request: RequestView): void =>
  ask({
    title: 'Run this again',
    subject: subjectOf(request),
    consequence:
      'This makes a new request, which can have the effect a second time. If it cannot be undone, it waits for approval.',
    field: { label: 'Why again?', required: true },
    verb: 'Repeat',
    act: (reason) => post(request, 'repeat', { reason, wait: 0 }).then(open),
  });

export const askToUndo = (request: RequestView): void =>
  ask({
    title: 'Undo this',
    subject: subjectOf(request),
    consequence:
      'The reversing call runs now, as a new request. It is refused if the target has changed since.',
    verb: 'Undo',
    act: () => post(request, 'undo', { wait: 0 }).then(open),
  });
