import { useSignal } from "@preact/signals";
import { type ComponentChildren, h } from "preact";
import { useMemo } from "preact/hooks";
import type { Message } from "../../api/shapes.ts";
import { withoutCodes } from "../../core/escapes.ts";
import { strings } from "../i18n/index.ts";
import { Button } from "../parts/Button.tsx";
import { coloured } from "../parts/CodeBlock.tsx";
import { Icon } from "../parts/Icon.tsx";
import { Clock } from "../parts/Time.tsx";

type UserMessageProps = { text: string; steer: boolean; children: ComponentChildren };

/** Matches text that is indented or in columns, which suggests code or a log rather than prose. */
const LAID_OUT = /^[ ^]|\t| {3}/m;

/**
 * A prompt or steer, shown as typed except that colour codes are removed. A long one, such as a pasted log,
 * is folded.
 */
export function UserMessage({ text, steer, children }: UserMessageProps) {
  const unfolded = useSignal(false);
  const t = strings.value;
  const lines = text.split("\n", 14).length;
  // A steer is shown between the live rows and the composer, so it folds at a shorter length.
  const long = steer ? text.length > 300 || lines > 4 : text.length > 1200 || lines > 13;
  const content = useMemo(() => coloured(withoutCodes(text), "log"), [text]);
  const laidOut = LAID_OUT.test(text);
  return (
    <div class="said" data-kind={steer ? "steer" : "turn"}>
      <div class="bubble" data-tone={steer ? "steer" : "plain"} data-long={long && !unfolded.value}>
        {h(laidOut ? "pre" : "p", { class: "verbatim", tabIndex: laidOut || long ? 0 : undefined }, content)}
      </div>
      <div class="said-facts">
        {long && (
          <Button
            look="quiet small"
            aria-expanded={unfolded.value}
            onClick={() => (unfolded.value = !unfolded.value)}
          >
            {unfolded.value ? t.showLess : t.showMore}
          </Button>
        )}
        {steer && <Icon name="steer" />}
        {steer && <span>{t.composer.steer}</span>}
        {children}
      </div>
    </div>
  );
}

/**
 * A turn's steers. While the turn runs, only the newest is shown: the others would push the live rows out of
 * view.
 */
export function Steers({ messages, running }: { messages: readonly Message[]; running: boolean }) {
  const unfolded = useSignal(false);
  const earlier = running ? messages.length - 1 : 0;
  return (
    <>
      {earlier > 0 && (
        <Button
          look="quiet small earlier-steers"
          icon="chevron"
          aria-expanded={unfolded.value}
          onClick={() => (unfolded.value = !unfolded.value)}
        >
          {strings.value.trace.earlierSteers(earlier)}
        </Button>
      )}
      {messages.map((message, index) => (
        <div key={message.id} hidden={index < earlier && !unfolded.value}>
          <UserMessage text={message.text} steer>
            <Clock at={message.createdAt} />
          </UserMessage>
        </div>
      ))}
    </>
  );
}
