import { useSignal } from "@preact/signals";
import { Fragment } from "preact";
import type { JobRequest } from "../../api/cloud.ts";
import type { Pod } from "../../api/shapes.ts";
import { useUserState } from "../context.ts";
import { operationName, paramLabel, strings } from "../i18n/index.ts";
import { Button } from "../parts/Button.tsx";
import { Confirm } from "../parts/Dialog.tsx";
import { submitHandler } from "../parts/Fields.tsx";

/**
 * The form that starts a job. cloud-api decides who may run what, so every operation is offered, and a
 * refusal is shown.
 */
export function JobForm({ pod }: { pod: Pod }) {
  const { pods } = useUserState();
  const chosen = useSignal<string | null>(null);
  const dryRun = useSignal(true);
  const confirming = useSignal<JobRequest | null>(null);
  const t = strings.value.pods;
  const operation = pod.operations.find(({ id }) => id === chosen.value) ?? pod.operations[0];
  if (!operation) return <p class="job-form faint">{t.noOperations}</p>;
  const writes = operation.writes && !dryRun.value;
  const name = operationName(pod, operation.id);
  const labelOf = (param: { name: string }) => paramLabel(pod, operation.id, param.name);
  const given = ({ params }: JobRequest) =>
    operation.params.map((param) => [labelOf(param), params[param.name] ?? t.podsDefault]);
  // Block a dry run while another job is sending: "dry run" is ticked again on submit, so a double click
  // would start one. A real job is never blocked.
  const sending = dryRun.value && pods.openWrites.value.some(({ state }) => state === "sending");

  function start(request: JobRequest): void {
    // The user must clear "dry run" again for each real run.
    dryRun.value = true;
    void pods.start(pod.id, request);
  }

  const submit = submitHandler((field) => {
    if (sending) return;
    // An empty field means the default. Send that value explicitly, so that the confirmation shows exactly
    // what will be used.
    const filled = operation.params
      .map((param) => [param.name, field(param.name).trim() || param.initial])
      .filter(([, value]) => value);
    const request = { operation: operation.id, dryRun: dryRun.value, params: Object.fromEntries(filled) };
    if (writes) confirming.value = request;
    else start(request);
  });

  const request = confirming.value;
  return (
    <form class="job-form stack" method="post" onSubmit={submit}>
      <label class="field">
        <span>{t.operation}</span>
        <select
          class="input"
          value={operation.id}
          onChange={(event) => {
            chosen.value = event.currentTarget.value;
            dryRun.value = true;
          }}
        >
          {pod.operations.map(({ id, writes, allowed }) => (
            <option key={id} value={id}>
              {[operationName(pod, id), writes && t.writes, !allowed && t.notAllowed]
                .filter(Boolean)
                .join(" · ")}
            </option>
          ))}
        </select>
      </label>
      {operation.params.map((param) => (
        <label key={`${operation.id} ${param.name}`} class="field">
          <span>{labelOf(param)}</span>
          <input
            class="input"
            name={param.name}
            defaultValue={param.initial}
            placeholder={param.initial}
            required={param.required}
          />
        </label>
      ))}
      <label class="check">
        <input type="checkbox" checked={dryRun.value} onChange={() => (dryRun.value = !dryRun.value)} />
        <span>
          {t.dryRun}
          <span class="faint">{t.dryRunHint}</span>
        </span>
      </label>
      <Button type="submit" icon="play" look={writes ? "solid" : ""} data-tone="bad" aria-busy={sending}>
        {sending ? t.starting : dryRun.value ? t.startDry : writes ? t.startWriting : t.start}
      </Button>
      {request && (
        <Confirm
          title={t.confirmTitle}
          action={name}
          onClose={() => (confirming.value = null)}
          onConfirm={() => start(request)}
        >
          <p>{pod.simulated ? t.confirmSimulated : t.confirmText}</p>
          {pods.isRepeat(pod.id, request) && <p class="caution">{t.confirmRepeat}</p>}
          <dl class="facts">
            {[[t.pod, `${pod.name} (${pod.id})`], [t.operation, name], ...given(request)].map(
              ([term, value]) => (
                <Fragment key={term}>
                  <dt>{term}</dt>
                  <dd>{value}</dd>
                </Fragment>
              ),
            )}
          </dl>
        </Confirm>
      )}
    </form>
  );
}
