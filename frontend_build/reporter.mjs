// A node:test reporter that prints failures and a count. It also names files in which no test ran,
// which Node itself reports as one passing test.
import { inspect } from "node:util";

export default async function* report(events) {
  let passed = 0;
  for await (const { type, data } of events) {
    if (type === "test:stderr") yield data.message;
    if (type === "test:fail" && data.details.error.failureType !== "subtestsFailed") {
      yield `failed: ${data.name}\n${inspect(data.details.error.cause ?? data.details.error)}\n\n`;
    }
    if (type !== "test:pass" || data.details.type === "suite" || data.skip || data.todo) continue;
    if (data.name.endsWith(".test.mjs")) yield `empty: ${data.name}\n`;
    else passed += 1;
  }
  if (passed === 0) process.exitCode = 1;
  yield passed === 0 ? "No test passed.\n" : `${passed} passed\n`;
}
