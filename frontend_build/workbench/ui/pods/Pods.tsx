import { useEffect } from "preact/hooks";
import type { Pod } from "../../api/shapes.ts";
import { useUserState } from "../context.ts";
import { lookUp, statusLabel, strings } from "../i18n/index.ts";
import { Badge, toneOf } from "../parts/Badge.tsx";
import { IconButton } from "../parts/Button.tsx";
import { Icon } from "../parts/Icon.tsx";
import { FailureNotice, Notice } from "../parts/Notice.tsx";
import { Ago } from "../parts/Time.tsx";
import { Pane } from "../shell/Pane.tsx";
import { JobForm } from "./JobForm.tsx";
import { Jobs } from "./Jobs.tsx";

export function Pods() {
  const { pods } = useUserState();
  const t = strings.value.pods;
  const list = pods.list.value;
  const blocker = pods.blocker.value;
  useEffect(pods.watch, [pods]);
  const head = (
    <>
      <h2 class="grow">{t.title}</h2>
      <IconButton icon="refresh" label={t.refresh} onClick={pods.refresh} />
    </>
  );
  return (
    <Pane name="pods" head={head}>
      <div class="pods-body stack">
        {blocker && <FailureNotice failure={blocker} text={list ? t.lastKnown : undefined} />}
        {!list && !blocker && <p class="faint">{strings.value.loading}</p>}
        {list?.length === 0 && <Notice tone="plain" icon="chip" title={t.none} />}
        <ul class="plain-list stack">
          {list?.map((pod) => (
            <PodCard key={pod.id} pod={pod} current={!blocker} />
          ))}
        </ul>
        {list?.some((pod) => pod.specOnly) && <p class="faint pods-note">{t.specsOnly}</p>}
        {list?.some((pod) => pod.simulated) && <p class="faint pods-note">{t.simulatedHint}</p>}
      </div>
    </Pane>
  );
}

/** `current` is false while the list cannot be read, so that an old "ready" does not look up to date. */
function PodCard({ pod, current }: { pod: Pod; current: boolean }) {
  const { pods } = useUserState();
  const t = strings.value.pods;
  const open = pods.openId.value === pod.id;
  const fresh = current && pod.fresh;
  return (
    <li class="card" data-pod={pod.id}>
      <button type="button" class="pod-head" aria-expanded={open} onClick={() => pods.toggle(pod.id)}>
        <span class="pod-line">
          <b class="grow clip">{pod.name}</b>
          <Badge tone={current ? toneOf(pod.status) : "plain"}>{statusLabel(pod.status)}</Badge>
          <Icon name="chevron" />
        </span>
        <span class="faint clip">{[pod.board, pod.id].filter(Boolean).join(" · ")}</span>
        <span class="pod-line faint" data-tone={fresh ? "good" : "warn"}>
          <span class="dot" />
          <span class="grow clip">
            {pod.specOnly ? t.stateUnknown : fresh ? t.fresh : t.stale}
            {pod.observedAt !== null && " · "}
            <Ago at={pod.observedAt} />
          </span>
          {pod.simulated && <span class="caution">{t.simulated}</span>}
        </span>
      </button>
      {pod.blocker && (
        <p class="pod-blocker" data-tone="warn" title={pod.blocker.code}>
          <Icon name="alert" />
          {lookUp(t.blockers, pod.blocker.code) ?? (pod.blocker.message || pod.blocker.code)}
        </p>
      )}
      {open && <JobForm pod={pod} />}
      {open && !pod.specOnly && <Jobs pod={pod} />}
    </li>
  );
}
