/** How the outbox is stored. Other tabs, and pages of other releases, read and write the same items. */

import type { Call } from "../api/http.ts";
import { fields } from "../core/json.ts";
import type { Shelf } from "./shelf.ts";
import type { Write, WriteStorage } from "./writes.ts";

export type Order = Readonly<{
  mode: "turn" | "steer";
  sessionId: string;
  traceId: string;
  text: string;
  request: Call;
  /** How many steers with this very text came before it, so that a repeated one is told from the first. */
  earlier: number;
  /** Its text is back in the composer, and the next message there takes over its id. */
  editing?: boolean;
  /** An earlier attempt had other text. */
  edited?: boolean;
}>;
export type Outgoing = Write<Order, null>;

const STORED = {
  sending: "sending",
  confirmed: "accepted",
  unknown: "unconfirmed",
  refused: "refused",
} as const;

type Stored = Order &
  Pick<Outgoing, "id" | "sentAt" | "failure"> &
  Readonly<{ state: string; attempt?: number; missing?: boolean; createdAt?: number }>;

export function outboxStorage(shelf: Shelf): WriteStorage<Outgoing> {
  const stored = () =>
    (shelf.all("outbox").filter((item) => typeof fields(item).text === "string") as Stored[]).sort(
      (a, b) => placeOf(a) - placeOf(b),
    );
  return {
    all: () => stored().map(read),
    remove: (id) => shelf.remove(`outbox/${id}`),

    put({ intent, state, value: _, ...write }) {
      const all = stored();
      const known = all.find(({ id }) => id === write.id);
      // The order is that of the first attempts, even within one millisecond or if the clock goes back.
      const createdAt = known
        ? placeOf(known)
        : Math.max(write.sentAt, ...all.map((item) => placeOf(item) + 1));
      shelf.set(`outbox/${write.id}`, { ...intent, ...write, state: STORED[state], createdAt });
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
  createdAt: _,
  ...intent
}: Stored): Outgoing {
  const known = (Object.keys(STORED) as Outgoing["state"][]).find((name) => STORED[name] === state);
  return { id, intent, state: known ?? "unknown", failure, missing, attempt, sentAt };
}
