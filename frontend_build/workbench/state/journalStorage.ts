/** Stores the journal's messages in the browser, one key for each, within a size limit. */

import { signal } from "@preact/signals";
import { type Message, readMessage } from "../api/shapes.ts";
import { type Fields, fields } from "../core/json.ts";
import type { UserStorage } from "./userStorage.ts";

/** How far a message is on its way to cloud-api. journalSync.ts describes the stages. */
export type Stage = "new" | "due" | "sent" | "kept";
/** `raw` is the message's JSON, as both the browser and cloud-api store it. `message` is parsed from it. */
export type JournalItem = Readonly<{ stage: Stage; raw: Fields; message: Message }>;
export type JournalStorage = ReturnType<typeof openJournalStorage>;

/** localStorage holds about 5 million characters, and drafts and the outbox must always have room in it. */
const MAX_CHARS = 1_500_000;

export function openJournalStorage(userStorage: UserStorage) {
  const remove = (id: string) => userStorage.remove(`journal/${id}`);
  const items = signal(load());

  /** Returns the items, oldest first. If they exceed MAX_CHARS in total, the oldest are deleted. */
  function load(): JournalItem[] {
    const all = userStorage.all("journal").map((value) => {
      const { stage, message } = fields(value);
      return {
        stage: stage as Stage,
        raw: fields(message),
        message: readMessage(message, 0, "workbench"),
      };
    });
    let remainingChars = MAX_CHARS;
    all.sort((a, b) => (b.message.createdAt ?? 0) - (a.message.createdAt ?? 0));
    return all
      .filter(({ raw, message }) => {
        remainingChars -= JSON.stringify(raw).length;
        if (remainingChars < 0) remove(message.id);
        return remainingChars >= 0;
      })
      .reverse();
  }

  function reload(): void {
    items.value = load();
  }

  return {
    /** `put` and `remove` do not update this signal. Call `reload` after a group of changes. */
    items,
    reload,
    remove,
    put: (stage: Stage, message: Fields) => userStorage.set(`journal/${message.id}`, { stage, message }),
    /** Reads the storage itself, so it sees a change that another tab has just made. */
    get: (id: string) => fields(userStorage.get(`journal/${id}`)),
    itemsOf: (sessionId: string | null) =>
      items.value.filter(({ message }) => message.sessionId === sessionId),
    close: userStorage.watch("journal", reload),
  };
}
