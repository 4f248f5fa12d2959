/** Device pods and their jobs. They are asked for only while the panel is on screen. */

import { batch, signal } from "@preact/signals";
import type { Cloud, JobOrder } from "../api/cloud.ts";
import type { Job, Pod } from "../api/shapes.ts";
import type { Failure } from "../core/index.ts";
import { newId, type Platform } from "./platform.ts";
import { type Refresher, startRefresher } from "./refresher.ts";
import { wasRefused } from "./workspace.ts";

export function openPods(platform: Platform, cloud: Cloud) {
  const list = signal<readonly Pod[] | null>(null);
  /** Why the list could not be read. Any list that is still shown is then only the last one known. */
  const blocker = signal<Failure | null>(null);
  const openId = signal<string | null>(null);
  const jobs = signal<Readonly<Record<string, readonly Job[]>>>({});
  const unconfirmed = new Map<string, string>();
  let refresher: Refresher | null = null;

  const busyIds = () => Object.keys(jobs.value).filter((id) => jobs.value[id]?.some((job) => job.running));

  async function load(): Promise<void> {
    const answer = await cloud.pods();
    batch(() => {
      blocker.value = answer.ok ? null : answer.failure;
      if (answer.ok) list.value = answer.value;
      else if (wasRefused(answer.failure)) list.value = null;
    });
    for (const podId of new Set([openId.value, ...busyIds()])) {
      const found = podId && answer.ok ? await cloud.jobs(podId) : null;
      if (podId && found?.ok) jobs.value = { ...jobs.value, [podId]: found.value };
    }
  }

  const refresh = () => refresher?.refresh();
  const close = () => refresher?.stop();

  return {
    list,
    blocker,
    openId,
    jobs,
    refresh,
    close,

    /** Returns what stops it. */
    watch(): () => void {
      const busy = () => busyIds().length > 0 || list.value?.some((pod) => pod.status === "busy");
      refresher = startRefresher(platform, load, () => (busy() ? 700 : blocker.value ? 3000 : 10_000));
      return refresher.stop;
    },

    toggle(podId: string): void {
      openId.value = openId.value === podId ? null : podId;
      void refresh();
    },

    async start(podId: string, order: JobOrder): Promise<Failure | null> {
      // If the answer is lost, the same order keeps its id, so that a board is not flashed twice.
      const key = JSON.stringify([podId, order]);
      const jobId = unconfirmed.get(key) ?? newId("job");
      unconfirmed.set(key, jobId);
      const answer = await cloud.startJob(podId, jobId, order);
      if (answer.ok || wasRefused(answer.failure)) unconfirmed.delete(key);
      if (answer.ok) {
        const others = jobs.value[podId]?.filter((job) => job.id !== answer.value.id) ?? [];
        jobs.value = { ...jobs.value, [podId]: [answer.value, ...others] };
      }
      void refresh();
      return answer.ok ? null : answer.failure;
    },
  };
}
