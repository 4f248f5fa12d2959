// The entry point of edge/client/core.js. Only strings are passed between Python and the JavaScript engine.
import { composerPolicy, selectedSession, sessionAfter, submitRequest } from "./composer.ts";
import { chooseRoute, isMissingRoute, listedPods, ROUTES, restOfResult } from "./dialect.ts";
import { responseFailure } from "./failures.ts";
import { fromResult, turnOutcome } from "./outcome.ts";
import { startPoll, stepPoll } from "./poll.ts";
import { traceRows } from "./rows.ts";
import { traceView } from "./view.ts";
import { cancelRequest, resultPath, steerRequest, tracePath } from "./wire.ts";

const FUNCTIONS = new Map(
  Object.entries({
    responseFailure,
    cancelRequest,
    chooseRoute,
    composerPolicy,
    fromResult,
    isMissingRoute,
    listedPods,
    restOfResult,
    resultPath,
    routes: () => ROUTES,
    selectedSession,
    sessionAfter,
    startPoll,
    steerRequest,
    stepPoll,
    submitRequest,
    tracePath,
    traceRows,
    traceView,
    turnOutcome,
  }),
);

/**
 * `args` is a JSON array, so Python can insert a trace's response body unchanged, and it is parsed only once.
 */
function call(name: string, args: string): string {
  const target = FUNCTIONS.get(name);
  if (target === undefined) throw new Error(`The core has no function ${name}.`);
  return JSON.stringify(Reflect.apply(target, undefined, JSON.parse(args)));
}

Object.assign(globalThis, { hwlabCore: { call }, hwlabCall: call });
