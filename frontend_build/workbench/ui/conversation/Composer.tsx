import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { useUserState } from "../context.ts";
import { strings } from "../i18n/index.ts";
import { Button } from "../parts/Button.tsx";
import { isComposing, submitHandler } from "../parts/Fields.tsx";
import { ComposerNotices } from "./ComposerNotices.tsx";
import { following } from "./Transcript.tsx";

/**
 * No control is ever disabled: in any state the user can type, and Enter either sends or shows why it cannot.
 */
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

/** The text box is uncontrolled, so that a key press causes no render. */
function Input({ placeholder, onEnter }: { placeholder: string; onEnter(): void }) {
  const userState = useUserState();
  const input = useRef<HTMLTextAreaElement>(null);
  const { text } = userState.composer;

  useEffect(() => {
    // Do not focus on a touch screen, where the on-screen keyboard would cover the conversation.
    if (matchMedia("(pointer: fine)").matches && document.activeElement === document.body)
      input.current?.focus();
  }, []);

  // Set the box's value synchronously. A render comes later, and a key pressed before it would bring back
  // text that was already sent or that belongs to the previous session.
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
