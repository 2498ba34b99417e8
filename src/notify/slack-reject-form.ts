import type { ModalView } from '@slack/web-api';
import { z } from 'zod';

const FORM = 'reject';
const REASON_CHARS_MAX = 3000;

const label = (text: string) => ({ type: 'plain_text', text }) as const;

/** `button` is the value of the button that was pressed. The form brings it back, with the card's channel. */
export const rejectForm = (channel: string, button: string): ModalView => ({
  type: 'modal',
  callback_id: FORM,
  private_metadata: `${channel} ${button}`,
  title: label('Reject this request'),
  submit: label('Reject'),
  close: label('Go back'),
  blocks: [
    {
      type: 'input',
      block_id: 'reason',
      optional: true,
      label: label('Reason'),
      hint: label('The agent reads this, and it stays in the receipt.'),
      element: { type: 'plain_text_input', action_id: 'text', multiline: true, max_length: REASON_CHARS_MAX },
    },
  ],
});

/** What Slack sends when the form is submitted. */
export const submittedFormSchema = z
  .object({
    type: z.literal('view_submission'),
    user: z.object({ id: z.string().min(1) }),
    view: z.object({
      callback_id: z.literal(FORM),
      private_metadata: z.string(),
      state: z.object({
        values: z.object({
          reason: z.object({ text: z.object({ value: z.string().nullish() }) }).optional(),
        }),
      }),
    }),
  })
  .transform(({ user, view }) => {
    const [channel = '', ...button] = view.private_metadata.split(' ');
    const comment = view.state.values.reason?.text.value ?? undefined;
    return { user: user.id, channel, button: button.join(' '), vote: 'reject' as const, comment };
  });
