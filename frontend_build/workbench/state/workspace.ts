/**
 * Polls the account's data from cloud-api: the workspace, the session list, and the conversations that this
 * tab uses.
 */

import { computed, type ReadonlySignal, signal, untracked } from "@preact/signals";
import type { Result } from "../api/cloud.ts";
import type { Conversation, Session, Workspace } from "../api/shapes.ts";
import { failure } from "../core/failures.ts";
import type { Fields } from "../core/json.ts";
import type { ApiClient } from "./apiClient.ts";
import { newId, type Platform } from "./platform.ts";
import { createResource, type Observer, type Resource } from "./resource.ts";

/**
 * Other tabs announce their changes through CHANGED_KEY, so this pause only delays changes made elsewhere,
 * such as by the CLI.
 */
const PAUSE_MS = 2500;
/**
 * The list is read whenever the workspace's revision rises. This slow poll catches changes that do not raise
 * it.
 */
const LIST_PAUSE_MS = 30_000;
const CHANGED_KEY = "hwlab.v1.workspace-changed";

export type WorkspaceState = ReturnType<typeof openWorkspace>;
/** A conversation, and the sequence number that its read was given when it began. */
type OrderedConversation = Readonly<{ conversation: Conversation; order: number }>;

export function openWorkspace(
  platform: Platform,
  { cloud, authFailures, lacks }: ApiClient,
  actorId: string,
  seen: ReadonlySignal<Session[]>,
) {
  const workspace = createResource(platform, read, () => PAUSE_MS);
  const list = createResource(platform, cloud.sessions, () => LIST_PAUSE_MS);
  /** The workspace includes the selected session's conversation. Each other session is polled separately. */
  const others = signal<ReadonlyMap<string, Resource<Conversation>>>(new Map());
  const conversations = signal<ReadonlyMap<string, OrderedConversation>>(new Map());
  const observers: Observer<Conversation>[] = [];
  const listedAt = signal<number | undefined>(undefined);
  const selectedId = computed(() => workspace.value.value?.sessionId ?? null);
  const revision = computed(() => workspace.value.value?.revision);
  let reads = 0;

  async function read(): Promise<Result<Workspace>> {
    const result = await cloud.workspace();
    if (!result.ok || (result.value.ownerId ?? actorId) === actorId) return result;
    // The cookie is now another user's.
    authFailures.value++;
    return { ok: false, failure: failure("unauthenticated", "unauthenticated") };
  }

  const conversationRead: Observer<Conversation> = () => {
    const order = ++reads;
    const receivers = observers.map((begin) => begin());
    return (conversation) => {
      const known = conversations.peek().get(conversation.sessionId);
      // Two resources can read the same session, and their responses can arrive out of order.
      if (known && known.order > order) return;
      conversations.value = new Map(conversations.peek()).set(conversation.sessionId, {
        conversation,
        order,
      });
      for (const receive of receivers) receive(conversation);
    };
  };

  workspace.observe(() => {
    const receive = conversationRead();
    return ({ conversation, revision }) => {
      if (conversation) receive(conversation);
      if (revision !== listedAt.peek()) void list.refresh();
    };
  });
  list.observe(() => {
    const before = revision.peek();
    return () => {
      listedAt.value = before;
    };
  });

  function startReading(id: string): Resource<Conversation> {
    const resource: Resource<Conversation> = createResource(
      platform,
      () => cloud.conversation(id, workspace.value.peek()?.copies ?? []),
      () => (resource.failure.value?.httpStatus === 404 ? LIST_PAUSE_MS : PAUSE_MS),
    );
    resource.observe(conversationRead);
    resource.start();
    return resource;
  }

  async function refresh(): Promise<void> {
    await Promise.all([workspace, ...others.peek().values()].map((resource) => resource.refresh()));
  }

  /** Polls these sessions' conversations, and drops all others except the selected session's. */
  function keep(ids: readonly string[]): void {
    const selected = selectedId.value;
    untracked(() => {
      const wanted = ids.filter((id) => id !== selected);
      for (const [id, resource] of others.value) if (!wanted.includes(id)) resource.stop();
      others.value = new Map(wanted.map((id) => [id, others.value.get(id) ?? startReading(id)]));
      conversations.value = new Map(
        [...conversations.value].filter(([id]) => id === selected || ids.includes(id)),
      );
    });
  }

  const sessions = computed(() => {
    if (lacks("sessions")) return seen.value;
    const titles = new Map(seen.value.map(({ id, title }) => [id, title]));
    return list.value.value?.map((one) => (one.title ? one : { ...one, title: titles.get(one.id) ?? null }));
  });
  const listed = (id: string | null) => sessions.value?.find((session) => session.id === id);
  const conversationOf = (id: string | null) => conversations.value.get(id ?? "")?.conversation;
  const stopWatching = platform.store.watch((key) => {
    if (key === CHANGED_KEY) void refresh();
  });
  workspace.start();
  list.start();

  return {
    current: workspace.value,
    failure: workspace.failure,
    list,
    /** The list or, where cloud-api has none, the sessions that this browser has seen. */
    sessions,
    selectedId,
    read,
    refresh,
    keep,
    listed,
    conversationOf,
    observe: workspace.observe,
    observeConversations: (observer: Observer<Conversation>) => void observers.push(observer),
    /** Why a session's conversation could not be read just now. */
    failureOf: (id: string | null) => (others.value.get(id ?? "") ?? workspace).failure.value,

    /** A session in the form that core/composer.ts reads, or undefined while nothing is known of it. */
    sessionOf(id: string | null): Fields | undefined {
      const [entry, own] = [lacks("sessions") ? undefined : listed(id)?.raw, conversationOf(id)?.session];
      if (!own || (entry && others.value.get(id ?? "")?.failure.value)) return entry;
      // The list has more fields than the workspace, but it can lag or fail. Prefer it only if it was read at
      // the current revision.
      if (entry && id === selectedId.value && listedAt.value === revision.value)
        return { ...entry, activeTraceId: entry.activeTraceId ?? own.activeTraceId };
      return { providerProfile: entry?.providerProfile, nextSessionId: entry?.nextSessionId, ...own };
    },

    /** Call after a write: refreshes this tab, and tells the other tabs to refresh. */
    changed(): void {
      platform.store.set(CHANGED_KEY, newId("at"));
      void refresh();
    },

    close(): void {
      for (const resource of [workspace, list, ...others.peek().values()]) resource.stop();
      stopWatching();
    },
  };
}
