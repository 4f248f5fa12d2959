/** Device pods and their jobs. They are polled only while the panel is on screen. */

import { computed, effect, signal } from "@preact/signals";
import type { Cloud, JobRequest, StartedJob } from "../api/cloud.ts";
import type { Job, Pod } from "../api/shapes.ts";
import type { Platform } from "./platform.ts";
import { createResource, type Resource } from "./resource.ts";
import { createWrites, findOpen, type Write, wasRefused } from "./writes.ts";

type Intent = Readonly<{ podId: string; request: JobRequest }>;
export type JobWrite = Write<Intent, StartedJob>;

const BUSY_PAUSE_MS = 700;
const RETRY_PAUSE_MS = 3000;
const PAUSE_MS = 10_000;

export function openPods(platform: Platform, cloud: Cloud) {
  const pods: Resource<Pod[]> = createResource(platform, cloud.pods, () => pauseMs(pods));
  const openId = signal<string | null>(null);
  /** The id of the last job that was sent again and that cloud-api reported as a duplicate. */
  const repeatedId = signal<string | null>(null);

  const writes = createWrites<Intent, StartedJob>(platform, {
    idPrefix: "job",
    subject: ({ podId }) => podId,
    send: ({ id, intent }) => cloud.startJob(intent.podId, id, intent.request),
    changed({ value, missing }) {
      if (value) repeatedId.value = value.duplicate ? value.job.id : null;
      if (!missing) refresh();
    },
  });

  /** The writes that were refused before the last read of the pods began. */
  const oldRefusals = signal<readonly JobWrite[]>([]);
  pods.observe(() => {
    const refused = writes.items.peek().filter(({ state }) => state === "refused");
    return () => {
      oldRefusals.value = refused;
    };
  });

  const withJobs = computed(() => (pods.value.value?.some((pod) => pod.specOnly) ? null : openId.value));
  /** The open pod's jobs. */
  const history = computed(() => {
    const podId = withJobs.value;
    if (podId === null) return null;
    const resource: Resource<Job[]> = createResource(
      platform,
      () => cloud.jobs(podId),
      () => pauseMs(resource),
    );
    resource.observe(
      writes.observer<Job[]>(({ id, intent, state, attempt, value }, all) =>
        // Wait for the response to a retry: only that response tells whether the job is new or a duplicate.
        intent.podId !== podId || (state === "sending" && attempt > 1)
          ? undefined
          : all.some((job) => job.id === (value?.job.id ?? id)),
      ),
    );
    return resource;
  });

  const openWrites = computed(() => writes.items.value.filter(({ intent }) => intent.podId === openId.value));
  /** The open pod's jobs, newest first. Null until they are known. */
  const jobs = computed(() => {
    const listed = history.value?.value.value ?? null;
    const started = openWrites.value.flatMap(({ value }) => value?.job ?? []).reverse();
    const unlisted = started.filter(({ id }) => !listed?.some((job) => job.id === id));
    return listed || unlisted.length > 0 ? [...unlisted, ...(listed ?? [])] : null;
  });

  function pauseMs({ failure }: Pick<Resource<unknown>, "failure">): number {
    if (failure.value) return RETRY_PAUSE_MS;
    const busy =
      jobs.value?.some((job) => job.running) || pods.value.value?.some((pod) => pod.status === "busy");
    return busy ? BUSY_PAUSE_MS : openWrites.value.length > 0 ? RETRY_PAUSE_MS : PAUSE_MS;
  }

  function refresh(): void {
    void pods.refresh();
    void history.peek()?.refresh();
  }

  let close = () => {};

  return {
    /** Null if cloud-api refuses the list, so that the account does not keep seeing an old one. */
    list: computed(() => (pods.failure.value && wasRefused(pods.failure.value) ? null : pods.value.value)),
    /** Why the list could not be read. Any list that is still shown is then only the last one known. */
    blocker: pods.failure,
    openId,
    jobs,
    jobsFailure: computed(() => history.value?.failure.value ?? null),
    writes,
    openWrites,
    repeatedId,
    refresh,
    close: () => close(),
    start: (podId: string, request: JobRequest) => writes.start({ podId, request }),
    /** True if starting this job would retry one whose outcome is not known. */
    isRepeat: (podId: string, request: JobRequest) =>
      findOpen(writes.items.value, { podId, request }) !== undefined,

    /**
     * True if the job was refused because the pod was busy or blocked, and a later read shows the pod as
     * ready.
     */
    isRefusalOutdated: (write: JobWrite, pod: Pod) =>
      pod.status === "ready" &&
      oldRefusals.value.includes(write) &&
      ["device_pod_busy", "device_pod_blocked"].includes(write.failure?.code ?? ""),

    /** Starts polling. Returns a function that stops it. */
    watch(): () => void {
      const stops = [pods.start(), effect(() => history.value?.start())];
      close = () => {
        for (const stop of stops) stop();
      };
      return close;
    },

    toggle(podId: string): void {
      openId.value = openId.value === podId ? null : podId;
    },
  };
}
