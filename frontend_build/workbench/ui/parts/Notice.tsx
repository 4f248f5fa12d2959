import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useLayoutEffect } from "preact/hooks";
import type { Failure } from "../../core/index.ts";
import { NO_ROUTE } from "../../state/dialect.ts";
import type { Write } from "../../state/writes.ts";
import { describeFailure, failureDetail, strings } from "../i18n/index.ts";
import type { Tone } from "./Badge.tsx";
import { Icon, type IconName } from "./Icon.tsx";

type NoticeProps = {
  tone: Tone;
  title: string;
  icon?: IconName;
  text?: string;
  /** Technical details, such as the server's message, for a bug report. */
  detail?: string;
  code?: string;
  /** Set if the notice responds to what the user just did. A screen reader then announces it at once. */
  urgent?: boolean;
  children?: ComponentChildren;
};

export function Notice({ tone, title, icon, text, detail, code, urgent, children }: NoticeProps) {
  return (
    <div class="notice" data-tone={tone} data-code={code} role={urgent ? "alert" : undefined}>
      <Icon name={icon ?? (tone === "bad" || tone === "warn" ? "alert" : "info")} />
      <div class="notice-body">
        <b>{title}</b>
        {text && <p>{text}</p>}
        {detail && <code>{detail}</code>}
      </div>
      {children && <div class="cluster notice-actions">{children}</div>}
    </div>
  );
}

type FailureProps = Pick<NoticeProps, "text" | "urgent" | "children"> & {
  failure: Failure;
  heading?: string;
};

/** Shows what happened, what to do next, and the server's own message. */
export function FailureNotice({ failure, heading, ...rest }: FailureProps) {
  const [title, text] = describeFailure(failure);
  const transient = ["session-blocked", "connection", "inactivity", "request-timeout", "rate-limited"];
  // A route that this cloud-api lacks is not an error, and retrying would not help.
  const lacking = failure.code === NO_ROUTE && { tone: "plain" as const, text };
  return (
    <Notice
      tone={transient.includes(failure.category) ? "warn" : "bad"}
      title={heading ? strings.value.join(heading, title) : title}
      text={text}
      detail={failure.source === "client" ? undefined : failureDetail(failure)}
      code={failure.code}
      {...rest}
      {...lacking}
    />
  );
}

/** The failures of writes that the user has been shown. */
const seen = signal({ failures: new WeakSet<Failure>() });

export const wasSeen = (failure: Failure) => seen.value.failures.has(failure);

export function markSeen(failure: Failure): void {
  seen.value = { failures: seen.peek().failures.add(failure) };
}

type WriteProps = Pick<NoticeProps, "text" | "children"> & {
  write: Write<unknown>;
  /** The headings for a write that had no effect, and for one that may have. */
  refused: string;
  unknown?: string;
};

/** Shows the failure of a refused or unconfirmed write. Renders nothing for any other write. */
export function WriteNotice({
  write: { state, failure, missing },
  refused,
  unknown,
  text,
  children,
}: WriteProps) {
  const t = strings.value.writes;
  useLayoutEffect(() => {
    if (failure) markSeen(failure);
  }, [failure]);
  if (!failure) return null;
  const wording =
    state === "refused"
      ? { heading: refused }
      : { heading: unknown ?? t.unknown, text: text ?? (missing ? t.missing : t.checking) };
  return (
    <FailureNotice failure={failure} {...wording} urgent>
      {children}
    </FailureNotice>
  );
}
