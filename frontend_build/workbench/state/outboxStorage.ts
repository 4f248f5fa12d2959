/**
 * The stored format of the outbox. Other tabs, and pages of other releases, read and write the same items.
 */

import type { Call } from "../api/http.ts";
import { fields } from "../core/json.ts";
import type { UserStorage } from "./userStorage.ts";
import type { Write, WriteStorage } from "./writes.ts";

export type MessageIntent = Readonly<{
  mode: "turn" | "steer";
  sessionId: string;
  traceId: string;
  text: string;
  request: Call;
  /** The number of earlier steers with the same text, to tell a repeated steer from the first one. */
  earlier: number;
  /** An earlier attempt had different text. */
  edited?: boolean;
}>;
/** A message in the outbox. Its `value` is the trace id from cloud-api's response. */
export type Outgoing = Write<MessageIntent, string | null>;

const STORED = {
  sending: "sending",
  confirmed: "accepted",
  unknown: "unconfirmed",
  refused: "refused",
} as const;

type Stored = MessageIntent &
  Pick<Outgoing, "id" | "sentAt" | "failure" | "untraceable"> &
  Readonly<{ state: string; attempt?: number; missing?: boolean; createdAt?: number }>;

export function outboxStorage(userStorage: UserStorage): WriteStorage<Outgoing> {
  const isStored = (item: unknown): item is Stored => typeof fields(item).text === "string";
  const one = (id: string) => [userStorage.get(`outbox/${id}`)].find(isStored);
  const all = () =>
    userStorage
      .all("outbox")
      .filter(isStored)
      .sort((a, b) => placeOf(a) - placeOf(b));
  return {
    all: () => all().map(read),
    remove: (id) => userStorage.remove(`outbox/${id}`),

    get(id) {
      const item = one(id);
      return item && read(item);
    },

    put({ intent, state, value: _, ...write }) {
      const known = one(write.id);
      // Keep messages in the order of their first attempts, even within one millisecond or if the clock goes
      // back.
      const createdAt = known
        ? placeOf(known)
        : Math.max(write.sentAt, ...all().map((item) => placeOf(item) + 1));
      userStorage.set(`outbox/${write.id}`, { ...intent, ...write, state: STORED[state], createdAt });
    },
  };
}

const placeOf = (item: Stored) => item.createdAt ?? item.sentAt;

function read({
  id,
  sentAt,
  failure,
  state,
  attempt = 1,
  missing = false,
  untraceable = false,
  createdAt: _,
  ...intent
}: Stored): Outgoing {
  const known = (Object.keys(STORED) as Outgoing["state"][]).find((name) => STORED[name] === state);
  return { id, intent, state: known ?? "unknown", failure, missing, untraceable, attempt, sentAt };
}
