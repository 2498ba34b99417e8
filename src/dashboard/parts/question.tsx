import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../core/result.js';
import { useTask } from '../data/hooks.js';
import { createStore } from '../data/store.js';
import { reportFailure } from './failures.js';
import { Problem } from './states.js';
import { checkLength, Line } from './text.js';

const TEXT_CHARS_MAX = 4000;

interface Question {
  title: string;
  /** What it is about, which may be an agent's words. */
  subject?: string;
  consequence: string;
  details?: ComponentChildren;
  field?: { label: string; required: boolean };
  verb: string;
  tone?: 'danger';
  act: (text: string) => Promise<unknown>;
}

// It outlives the card that asked. If a live update closed it, the rest of a typed reason would land on shortcuts.
const asked = createStore<Question | undefined>(undefined);

export const ask = (question: Question): void => asked.set(question);

function Dialog({ question }: { question: Question }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [text, setText] = useState('');
  const task = useTask();
  const close = () => dialog.current?.close();
  useLayoutEffect(() => {
    dialog.current?.showModal();
    return () => asked.set(undefined);
  }, []);

  function submit(event: Event): void {
    event.preventDefault();
    task.run(async () => {
      checkLength('That', text.trim(), TEXT_CHARS_MAX);
      await question.act(text.trim()).catch((error: unknown) => {
        const { verb, subject } = question;
        if (!dialog.current?.open)
          reportFailure({ title: `${verb} failed:`, subject, cause: messageOf(error) });
        throw error;
      });
      close();
    });
  }

  return (
    <dialog ref={dialog} aria-labelledby="question" onClose={() => asked.set(undefined)}>
      <form onSubmit={submit}>
        <h2 id="question">{question.title}</h2>
        {question.subject !== undefined && (
          <p class="subject">
            <Line text={question.subject} charsMax={300} />
          </p>
        )}
        <p class="muted">{question.consequence}</p>
        {question.details}
        {question.field && (
          <label>
            {question.field.label}
            <input
              value={text}
              required={question.field.required}
              pattern=".*\S.*"
              autocomplete="off"
              onInput={(event) => setText(event.currentTarget.value)}
            />
          </label>
        )}
        <Problem error={task.error} />
        <div class="buttons">
          <button type="button" class="button" onClick={close}>
            Cancel
          </button>
          <button class={`button ${question.tone ?? 'primary'}`} aria-disabled={task.busy}>
            {question.verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}

export function QuestionHost() {
  const question = asked.use();
  return question ? <Dialog question={question} /> : null;
}
