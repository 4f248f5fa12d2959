import { useSignal } from "@preact/signals";
import type { Job, Pod } from "../../api/shapes.ts";
import type { JobWrite } from "../../state/pods.ts";
import { useUserState } from "../context.ts";
import { operationName, paramLabel, statusLabel, strings } from "../i18n/index.ts";
import { Badge, toneOf } from "../parts/Badge.tsx";
import { Button } from "../parts/Button.tsx";
import { Icon } from "../parts/Icon.tsx";
import { FailureNotice, Notice, WriteNotice } from "../parts/Notice.tsx";
import { Ago } from "../parts/Time.tsx";
import { Output } from "../trace/Output.tsx";
import { plainOutput } from "../trace/terminal.ts";

const FIRST_PAGE = 5;
const PAGE = 20;

/** The open pod's jobs, below the notices for jobs that were refused or not confirmed. */
export function Jobs({ pod }: { pod: Pod }) {
  const { pods } = useUserState();
  const limit = useSignal(FIRST_PAGE);
  const t = strings.value;
  const [jobs, failure] = [pods.jobs.value, pods.jobsFailure.value];
  const earlier = (jobs?.length ?? 0) - limit.value;
  return (
    <>
      <div class="job-notices stack">
        {pods.openWrites.value.map((write) => (
          <StartNotice key={write.id} write={write} pod={pod} />
        ))}
        {failure && <FailureNotice failure={failure} heading={t.pods.jobsNotRead} text={t.tryingAgain} />}
        {!jobs && !failure && <p class="faint">{t.loading}</p>}
      </div>
      {jobs && jobs.length > 0 && (
        <ul class="plain-list" aria-label={t.pods.jobs}>
          {jobs.slice(0, limit.value).map((job, index) => (
            <JobView key={job.id} job={job} pod={pod} latest={index === 0} stale={failure !== null} />
          ))}
        </ul>
      )}
      {earlier > 0 && (
        <Button look="quiet small more-jobs" onClick={() => (limit.value += PAGE)}>
          {t.showEarlier(earlier)}
        </Button>
      )}
    </>
  );
}

function StartNotice({ write, pod }: { write: JobWrite; pod: Pod }) {
  const { pods } = useUserState();
  const t = strings.value;
  const { operation, dryRun, params } = write.intent.request;
  const name = [operationName(pod, operation), dryRun && t.pods.dryRun, ...Object.values(params)].filter(
    Boolean,
  );
  const dismiss = (
    <Button look="small" onClick={() => pods.writes.discard(write)}>
      {t.dismiss}
    </Button>
  );
  if (pods.isRefusalOutdated(write, pod)) {
    return (
      <Notice
        tone="plain"
        code="pod_ready"
        title={t.pods.notStarted(name.join(" · "))}
        text={t.pods.readyNow}
      >
        {dismiss}
      </Notice>
    );
  }
  return (
    <WriteNotice write={write} refused={t.during.job} unknown={t.pods.notConfirmed(name.join(" · "))}>
      {write.state === "unknown" && (
        <Button look="small" icon="refresh" onClick={() => pods.writes.retry(write)}>
          {t.writes.again}
        </Button>
      )}
      {dismiss}
    </WriteNotice>
  );
}

type JobProps = { job: Job; pod: Pod; latest: boolean; stale: boolean };

/** `stale`: the job list cannot be read, so a job that was running may have succeeded or failed since. */
function JobView({ job, pod, latest, stale }: JobProps) {
  const { pods } = useUserState();
  const t = strings.value.pods;
  const name = operationName(pod, job.operation);
  const kind = [job.dryRun && t.dryRun, (job.simulated || pod.simulated) && t.simulated].filter(Boolean);
  const status = job.running && stale ? "unknown" : job.status;
  const running = job.running && !stale;
  return (
    <li class="job" data-status={status} data-tone={toneOf(status)}>
      <details open={latest}>
        <summary class="job-head">
          <span class="pod-line">
            <b class="grow clip">{name}</b>
            <Badge tone={toneOf(status)}>
              {statusLabel(status)}
              {running && ` ${Math.round(job.progress)}%`}
            </Badge>
          </span>
          {job.params.map(({ name, value }) => (
            <code key={name} title={paramLabel(pod, job.operation, name)}>
              {value}
            </code>
          ))}
          <span class="faint">
            {kind.map((word) => `${word} · `)}
            <Ago at={job.createdAt} />
          </span>
          {pods.repeatedId.value === job.id && <span class="caution">{t.repeated}</span>}
        </summary>
        {running && <progress max={100} value={job.progress} aria-label={name} />}
        <code class="job-id faint" title={t.jobId}>
          {job.id}
        </code>
        {job.error && (
          <p class="pod-blocker" data-tone="bad">
            <Icon name="alert" />
            {job.error.message || job.error.code}
          </p>
        )}
        {job.output && <Output text={plainOutput(job.output)} />}
      </details>
    </li>
  );
}
