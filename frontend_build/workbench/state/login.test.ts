import assert from "node:assert/strict";
import { test } from "node:test";
import { createCloud } from "../api/cloud.ts";
import type { HttpResponse } from "../core/index.ts";
import { createLogin } from "./login.ts";
import type { Store } from "./platform.ts";

const END_SESSION = "https://id.example.com/logout?client_id=lab";
const LOST: HttpResponse = { status: 0, error: "network" };
const settle = () => new Promise((resolve) => setImmediate(resolve));

/** One browser, whose tabs share a cookie and a store, and the cloud-api behind it. */
function fakeBrowser(logout: HttpResponse = { status: 200, body: { ok: true, endSessionUrl: END_SESSION } }) {
  const stored = new Map<string, string>();
  const watchers = new Map<object, (key: string) => void>();
  const gates = new Map<string, Promise<void>>();
  const cloud = { user: "user-c" as string | null, reachable: true };
  let time = 0;

  async function pass(gate: string): Promise<void> {
    const opened = gates.get(gate);
    gates.delete(gate);
    await opened;
  }

  async function ask({ path }: { path: string }): Promise<HttpResponse> {
    await pass(`request ${path}`);
    if (!cloud.reachable) return LOST;
    const login = { status: 200, body: { actor: cloud.user && { id: cloud.user } } };
    if (path === "/auth/logout") cloud.user = null;
    await pass(`response ${path}`);
    return path === "/auth/logout" ? logout : login;
  }

  return {
    cloud,

    /** Holds back the next matching request or response. Returns a function that releases it. */
    hold(gate: `${"request" | "response"} /auth/${"session" | "logout"}`) {
      let release = () => {};
      gates.set(gate, new Promise((resolve) => (release = resolve)));
      return () => release();
    },

    /** A frozen tab, as in the back-forward cache, receives no storage events. */
    async open({ frozen = false } = {}) {
      const store: Store = {
        get: (key) => stored.get(key) ?? null,
        set(key, value) {
          if (value === store.get(key)) return;
          if (value === null) stored.delete(key);
          else stored.set(key, value);
          for (const [other, changed] of watchers) if (other !== store) queueMicrotask(() => changed(key));
        },
        keys: () => [...stored.keys()],
        watch(changed) {
          if (!frozen) watchers.set(store, changed);
          return () => watchers.delete(store);
        },
      };
      // The clock advances a minute on each call, so the redirect-loop guard never affects a test.
      const login = createLogin({ store, now: () => (time += 60_000) }, createCloud(ask));
      await login.check();
      await settle();
      return login;
    },
  };
}

function status({ state: { value } }: ReturnType<typeof createLogin>): string {
  return value.phase === "anonymous" ? value.why : value.phase;
}

const responses: Record<string, HttpResponse> = {
  "gives the provider's URL": { status: 200, body: { ok: true, endSessionUrl: END_SESSION } },
  "says only ok": { status: 200, body: { ok: true } },
  "is empty": { status: 204 },
  "is 401": { status: 401, body: { error: { code: "unauthenticated" } } },
  "is lost": LOST,
};

for (const [name, response] of Object.entries(responses)) {
  test(`no tab goes to the provider until the next sign-in, when the sign-out's response ${name}`, async () => {
    const browser = fakeBrowser(response);
    const [tab, other] = [await browser.open(), await browser.open()];
    await tab.signOut();
    await settle();
    assert.deepEqual([tab, other].map(status), ["signed-out", "signed-out"]);
    for (const each of [tab, other, await browser.open()]) assert.equal(each.mayRedirect(), false);

    browser.cloud.user = "user-d";
    await browser.open();
    assert.deepEqual([tab, other].map(status), ["authenticated", "authenticated"]);
    browser.cloud.user = null;
    await tab.check();
    assert.equal(status(tab), "expired");
    assert.equal((await browser.open()).mayRedirect(), true);
  });
}

test("a sign-out holds if its tab closes before the response", async () => {
  const browser = fakeBrowser();
  browser.hold("response /auth/logout");
  void (await browser.open({ frozen: true })).signOut();
  await settle();
  assert.equal((await browser.open()).mayRedirect(), false);
});

test("a tab that opens while the sign-out is on its way is no new sign-in", async () => {
  const browser = fakeBrowser(LOST);
  const arrive = browser.hold("request /auth/logout");
  const signingOut = (await browser.open()).signOut();
  assert.equal(status(await browser.open()), "authenticated");
  arrive();
  await signingOut;
  assert.equal((await browser.open()).mayRedirect(), false);
});

test("a late response from before the sign-out is no new sign-in", async () => {
  const browser = fakeBrowser();
  const [tab, other] = [await browser.open(), await browser.open({ frozen: true })];
  const arrive = browser.hold("response /auth/session");
  const checking = other.check();
  await settle();
  await tab.signOut();
  arrive();
  await checking;
  assert.equal(status(other), "signed-out");
  assert.equal((await browser.open()).mayRedirect(), false);
});

test("a page that Back restores drops the last user without waiting for cloud-api", async () => {
  const browser = fakeBrowser();
  const restored = await browser.open({ frozen: true });
  await (await browser.open()).signOut();
  browser.cloud.reachable = false;
  void restored.check();
  assert.equal(status(restored), "signed-out");
});

test("a sign-out that never arrived is reported, and the user stays signed in", async () => {
  const browser = fakeBrowser();
  const tab = await browser.open();
  browser.cloud.reachable = false;
  assert.equal((await tab.signOut())?.code, "connection_lost");
  browser.cloud.reachable = true;
  await tab.check();
  assert.equal(status(tab), "authenticated");
});

test("only the tab that signed out goes to end the provider's login, and every tab can offer it", async () => {
  const browser = fakeBrowser();
  const [tab, other] = [await browser.open(), await browser.open()];
  const arrive = browser.hold("response /auth/logout");
  const signingOut = tab.signOut();
  await settle();
  await tab.check();
  assert.equal(status(tab), "signed-out");
  arrive();
  await signingOut;
  const tabs = [tab, other, await browser.open()];
  assert.deepEqual(
    tabs.map((each) => each.leaveFor.value),
    [END_SESSION, null, null],
  );
  for (const each of tabs) assert.equal(each.lastSignOut.value?.endSessionUrl, END_SESSION);
});
