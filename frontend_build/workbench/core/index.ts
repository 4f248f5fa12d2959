// The core: the rules of a Code Agent turn, shared by the browser and the CLI.
//
// Nothing here uses a DOM, a clock or a network, and the same source runs in an engine with no Intl, URL or
// timers. Functions take cloud-api's JSON unchanged and return plain JSON. This file lists the public API;
// embedded.ts exposes it to Python.

export type { ComposerInput, ComposerPolicy, Submission, SubmitInput } from "./composer.ts";
export { composerPolicy, sessionAfter, submitRequest } from "./composer.ts";
export type { Feature } from "./dialect.ts";
export { chooseRoute, isMissingRoute, lacks, listedPods, restOfResult } from "./dialect.ts";
export type { Noise } from "./events.ts";
export type { Failure, FailureAction, FailureCategory, HttpResponse } from "./failures.ts";
export { responseFailure } from "./failures.ts";
export type { Completion, NotLiveReason, Outcome, OutcomeInput, Run } from "./outcome.ts";
export { fromResult, turnOutcome } from "./outcome.ts";
export type { Connection, PollAction, PollEvent, PollOptions, PollState, PollStep } from "./poll.ts";
export { DEFAULT_WINDOW_MS, startPoll, stepPoll } from "./poll.ts";
export type { Row, RowKind, Tone, TraceRows, Warning } from "./rows.ts";
export { traceReader, traceRows } from "./rows.ts";
export type { Ending, Exchange, Ports, SubscribeOptions, Subscription } from "./subscribe.ts";
export { subscribeToTrace } from "./subscribe.ts";
export type { Tool } from "./tools.ts";
export type { TraceView, ViewOptions } from "./view.ts";
export { traceView } from "./view.ts";
export type { Request, TurnStatus } from "./wire.ts";
export { cancelRequest, resultPath, steerRequest, tracePath } from "./wire.ts";
