/** A test fixture: an in-memory browser with any number of tabs, and a cloud-api, on a fake clock. */

import assert from "node:assert/strict";
import { signal } from "@preact/signals";
import type { Call } from "../api/http.ts";
import type { HttpResponse } from "../core/index.ts";
import { fakeCloud } from "./cloud.fixture.ts";
import type { Platform } from "./platform.ts";
import { createWorkbench } from "./workbench.ts";

export type Lab = ReturnType<typeof fakeLab>;
export type Tab = ReturnType<Lab["newTab"]>;
export type Intercept = (call: Call, serve: () => HttpResponse) => HttpResponse | Promise<HttpResponse>;

export const CHAT = "/v1/agent/chat";
export const DOWN: HttpResponse = { status: 0, error: "network" };
export const never = () => new Promise<HttpResponse>(() => {});

export function fakeLab(dialect?: string) {
  const stored = new Map<string, string>();
  const timers = new Set<{ at: number; run(): void }>();
  const watchers = new Set<{ page: object; changed(key: string): void }>();

  function setTimer(run: () => void, ms: number) {
    const timer = { at: lab.time + ms, run };
    timers.add(timer);
    return () => timers.delete(timer);
  }

  function newPlatform(page: { open: boolean }): Platform {
    return {
      hidden: lab.hidden,
      now: () => lab.time,
      uptime: () => lab.time,
      afterKeyPaint: async () => {},
      setTimer: (run, ms) => setTimer(() => page.open && run(), ms),
      send(call, onProgress) {
        let abort = () => {};
        const response = new Promise<HttpResponse>((resolve) => {
          if (!page.open) return;
          lab.calls.push(call);
          abort = () => resolve({ status: 0, error: "timeout" });
          void Promise.resolve(lab.intercept(call, () => lab.cloud.serve(call))).then((found) => {
            if (page.open && found.status) onProgress?.();
            if (page.open) resolve(found);
          });
        });
        return { response, abort };
      },
      store: {
        get: (key) => stored.get(key) ?? null,
        keys: () => [...stored.keys()],
        set(key, value) {
          if (!page.open || (stored.get(key) ?? null) === value) return;
          if (value === null) stored.delete(key);
          else stored.set(key, value);
          for (const watcher of watchers)
            if (watcher.page !== page) setTimer(() => watchers.has(watcher) && watcher.changed(key), 0);
        },
        watch(changed) {
          const watcher = { page, changed: (key: string) => page.open && changed(key) };
          watchers.add(watcher);
          return () => watchers.delete(watcher);
        },
      },
    };
  }

  const lab = {
    time: 1_800_000_000_000,
    cloud: fakeCloud(() => lab.time, dialect),
    calls: [] as Call[],
    hidden: signal(false),
    stored,
    newPlatform,
    /** Handles each request. It calls `serve` if the request should reach cloud-api. */
    intercept: ((_, serve) => serve()) as Intercept,
    posts: (path: string) => lab.calls.filter((call) => call.method !== "GET" && call.path.endsWith(path)),
    sleep: (ms: number) => new Promise<void>((wake) => setTimer(wake, ms)),

    /** Intercepts the requests whose method and path match. Returns a function that ends the interception. */
    on(pattern: RegExp, intercept: Intercept): () => void {
      const others = lab.intercept;
      let active = true;
      lab.intercept = (call, serve) =>
        (active && pattern.test(`${call.method} ${call.path}`) ? intercept : others)(call, serve);
      return () => {
        active = false;
      };
    },

    async pass(ms: number): Promise<void> {
      const end = lab.time + ms;
      for (;;) {
        await new Promise(setImmediate);
        const due = [...timers].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at)[0];
        lab.time = Math.max(lab.time, due?.at ?? end);
        if (!due) return;
        timers.delete(due);
        due.run();
      }
    },

    newTab() {
      const page = { open: true };
      const workbench = createWorkbench(newPlatform(page));
      const tab = {
        workbench,
        get userState() {
          assert.ok(workbench.userState.value, "the tab is signed in");
          return workbench.userState.value;
        },
        /** Simulates a crash: none of the page's code runs again, not even its cleanup. */
        kill(): void {
          page.open = false;
        },
        async send(text: string): Promise<void> {
          tab.userState.type(text);
          void tab.userState.submit();
          await lab.pass(0);
        },
      };
      return tab;
    },

    async open() {
      const tab = lab.newTab();
      await lab.pass(0);
      return tab;
    },
  };

  return lab;
}

export async function openLab(dialect?: string) {
  const lab = fakeLab(dialect);
  const tab = await lab.open();
  return { lab, tab, userState: tab.userState };
}

/** The request reaches cloud-api, but its response is lost. */
export const loseResponse: Intercept = (_, serve) => serve() && DOWN;
