// Follows a trace to its end. It runs the state machine of poll.ts with timers and I/O that the caller
// supplies, so a test can use a fake clock.
import type { Failure, HttpResponse } from "./failures.ts";
import {
  type Connection,
  type PollEvent,
  type PollOptions,
  type PollStep,
  startPoll,
  stepPoll,
} from "./poll.ts";

export type Exchange = { response: Promise<HttpResponse>; abort(): void };

export type Ports = {
  now(): number;
  /** Returns a function that cancels the timer. */
  setTimer(run: () => void, ms: number): () => void;
  /** Call `onProgress` as bytes arrive, so that a slow download does not count as inactivity. */
  get(path: string, onProgress: () => void): Exchange;
};

export type SubscribeOptions = Omit<PollOptions, "now"> & {
  onResult?(result: unknown): void;
  onTrace?(trace: unknown): void;
  onConnection?(connection: Connection): void;
};

export type Ending = {
  reason: "done" | "stopped" | "failed";
  failure: Failure | null;
  result: unknown;
  trace: unknown;
};

export type Subscription = {
  ended: Promise<Ending>;
  /** The user typed, submitted or steered. */
  activity(): void;
  configure(settings: { hidden?: boolean; windowMs?: number | null }): void;
  stop(): void;
};

export function subscribeToTrace(options: SubscribeOptions, ports: Ports): Subscription {
  const follower = new Follower(options, ports);
  return {
    ended: follower.ended,
    activity: () => follower.send({ type: "activity", now: ports.now() }),
    configure: (settings) => follower.send({ ...settings, type: "settings", now: ports.now() }),
    stop: () => follower.end("stopped", null),
  };
}

class Follower {
  private resolve: ((ending: Ending) => void) | null = null;
  readonly ended = new Promise<Ending>((resolve) => {
    this.resolve = resolve;
  });
  private readonly latest: { result: unknown; trace: unknown } = { result: null, trace: null };
  private step: PollStep;
  private exchange: Exchange | null = null;
  private cancelTimer = () => {};

  constructor(
    private readonly options: SubscribeOptions,
    private readonly ports: Ports,
  ) {
    this.step = startPoll({ ...options, now: ports.now() });
    this.act();
  }

  send(event: PollEvent): void {
    if (this.resolve === null) return;
    const before = this.step.state.connection;
    this.step = stepPoll(this.step.state, event);
    const { accepted, state } = this.step;
    if (accepted && event.type === "response") this.latest[accepted] = event.response.body;
    // Act before calling the listeners, so that the state is consistent if one throws or calls this object
    // again.
    this.act();
    if (state.connection !== before) this.options.onConnection?.(state.connection);
    if (accepted === "result") this.options.onResult?.(this.latest.result);
    if (accepted === "trace") this.options.onTrace?.(this.latest.trace);
  }

  end(reason: Ending["reason"], failure: Failure | null): void {
    this.cancelTimer();
    this.abandon();
    this.resolve?.({ reason, failure, ...this.latest });
    this.resolve = null;
  }

  private act(): void {
    const { state, action } = this.step;
    if (action.type === "done" || action.type === "failed") {
      this.end(action.type, action.type === "failed" ? action.failure : null);
      return;
    }
    this.cancelTimer();
    this.cancelTimer = this.ports.setTimer(
      () => this.send({ type: "wake", now: this.ports.now() }),
      action.wakeInMs,
    );
    if (state.pending === null) this.abandon();
    if (action.type === "request") this.request(action.path);
  }

  private request(path: string): void {
    let exchange: Exchange | undefined;
    const current = () => exchange === this.exchange;
    const settle = (response: HttpResponse) => {
      if (!current()) return;
      this.exchange = null;
      this.send({ type: "response", response, now: this.ports.now() });
    };
    exchange = this.ports.get(
      path,
      () => current() && this.send({ type: "progress", now: this.ports.now() }),
    );
    this.exchange = exchange;
    exchange.response.then(settle, () => settle({ status: 0, error: "network" }));
  }

  private abandon(): void {
    const exchange = this.exchange;
    this.exchange = null;
    exchange?.abort();
  }
}
