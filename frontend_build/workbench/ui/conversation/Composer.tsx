import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { useUserState } from "../context.ts";
import { strings } from "../i18n/index.ts";
import { Button } from "../parts/Button.tsx";
import { isComposing, submitHandler } from "../parts/Fields.tsx";
import { ComposerNotices } from "./ComposerNotices.tsx";
import { following } from "./Transcript.tsx";

/** Nothing here is ever disabled: whatever the state, the user can type, and Enter gives an answer. */
export function Composer() {
  const userState = useUserState();
  const t = strings.value.composer;
  const { submitMode, sessionRequired } = userState.policy.value;
  const steering = submitMode === "steer";
  const unusable = userState.composer.blocker.value !== null;
  const blocked =
    unusable || userState.composer.editBlocked.value || userState.composer.originalArrived.value;
  const tone = steering ? "steer" : blocked ? "plain" : "good";
  const [blockedHint, changedHint, usualHint] = [
    sessionRequired ? t.needsSession : unusable ? t.needsUsable : t.needsChoice,
    steering ? t.turnBegan : t.turnEnded,
    steering ? t.steers : t.sends,
  ];
  const hint = blocked ? blockedHint : userState.composer.turnChanged.value ? changedHint : usualHint;
  const canceling = ["sending", "confirmed"].includes(userState.canceling.value?.state ?? "");
  const cancelLabel = canceling ? t.canceling : t.cancelTurn;

  function submit(): void {
    following.value = true;
    void userState.submit();
    document.getElementById("command-input")?.focus();
  }

  return (
    <div class="dock">
      <div class="dock-notices">
        <ComposerNotices />
      </div>
      <form
        class="composer"
        method="post"
        data-mode={submitMode}
        data-tone={tone}
        onSubmit={submitHandler(submit)}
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
            <Button icon={canceling ? "working" : "stop"} aria-label={cancelLabel} onClick={userState.cancel}>
              <span class={canceling ? undefined : "wide-only"}>{cancelLabel}</span>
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

/** A key press draws no view. */
function Input({ placeholder, onEnter }: { placeholder: string; onEnter(): void }) {
  const userState = useUserState();
  const input = useRef<HTMLTextAreaElement>(null);
  const { text } = userState.composer;

  useEffect(() => {
    // On a phone, the focus would cover the conversation with a keyboard.
    if (matchMedia("(pointer: fine)").matches && document.activeElement === document.body)
      input.current?.focus();
  }, []);

  // Not by a render, which comes later: a key pressed before it would bring back text that was sent, or left behind.
  useLayoutEffect(
    () =>
      text.subscribe((value) => {
        const element = input.current;
        if (!element) return;
        if (element.value !== value) element.value = value;
        if (CSS.supports("field-sizing", "content")) return;
        element.style.height = "auto";
        if (value) element.style.height = `${element.scrollHeight}px`;
      }),
    [text],
  );

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key !== "Enter" || event.shiftKey || isComposing(event)) return;
    event.preventDefault();
    onEnter();
  }

  return (
    <textarea
      id="command-input"
      ref={input}
      rows={2}
      aria-label={strings.value.composer.label}
      aria-describedby="composer-hint"
      placeholder={placeholder}
      onInput={(event) => userState.type(event.currentTarget.value)}
      onKeyDown={onKeyDown}
    />
  );
}
