import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { useDesk } from "../context.ts";
import { Button } from "../parts/Button.tsx";
import { submitted } from "../parts/Fields.tsx";
import { words } from "../words/index.ts";
import { ComposerNotices } from "./ComposerNotices.tsx";
import { following } from "./Transcript.tsx";

/** Safari ends a composition before it reports the Enter that committed it, which then has only this code. */
const IME_KEY = 229;

/** Nothing here is ever disabled: whatever the state, the user can type, and Enter gives an answer. */
export function Composer() {
  const desk = useDesk();
  const t = words.value.composer;
  const { submitMode, sessionRequired } = desk.policy.value;
  const steering = submitMode === "steer";
  const blocked = desk.blocker.value !== null;
  const tone = steering ? "steer" : blocked ? "plain" : "good";
  const hint = blocked ? (sessionRequired ? t.needsSession : t.needsUsable) : steering ? t.steers : t.sends;

  function submit(): void {
    following.value = true;
    void desk.submit();
    document.getElementById("command-input")?.focus();
  }

  return (
    <div class="dock">
      <ComposerNotices />
      <form
        class="composer"
        method="post"
        data-mode={submitMode}
        data-tone={tone}
        onSubmit={submitted(submit)}
      >
        <Input placeholder={steering ? t.steerPlaceholder : t.placeholder} onEnter={submit} />
        <div class="composer-foot">
          <p id="composer-hint" class="composer-hint grow">
            <kbd>Enter</kbd> <b>{hint}</b>
            <span class="wide-only">
              <kbd>Shift+Enter</kbd> {t.newLine}
            </span>
          </p>
          {steering && (
            <Button icon="stop" aria-label={t.cancelTurn} onClick={desk.cancel}>
              <span class="wide-only">{t.cancelTurn}</span>
            </Button>
          )}
          <Button type="submit" look="solid" data-tone={tone} icon={steering ? "steer" : "send"}>
            {steering ? t.steer : t.send}
          </Button>
        </div>
      </form>
    </div>
  );
}

/** The only view that reads the draft, so a key press draws nothing else. */
function Input({ placeholder, onEnter }: { placeholder: string; onEnter(): void }) {
  const desk = useDesk();
  const input = useRef<HTMLTextAreaElement>(null);
  const text = desk.draft.text.value;

  useEffect(() => {
    // On a phone, the focus would cover the conversation with a keyboard.
    if (matchMedia("(pointer: fine)").matches && document.activeElement === document.body)
      input.current?.focus();
  }, []);

  useLayoutEffect(() => {
    if (!input.current || CSS.supports("field-sizing", "content")) return;
    input.current.style.height = "auto";
    if (text) input.current.style.height = `${input.current.scrollHeight}px`;
  }, [text]);

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === IME_KEY) return;
    event.preventDefault();
    onEnter();
  }

  return (
    <textarea
      id="command-input"
      ref={input}
      rows={2}
      aria-label={words.value.composer.label}
      aria-describedby="composer-hint"
      placeholder={placeholder}
      value={text}
      onInput={(event) => desk.type(event.currentTarget.value)}
      onKeyDown={onKeyDown}
    />
  );
}
