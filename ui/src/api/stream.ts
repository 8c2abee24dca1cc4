// The window's one stream. It tells which queries are out of date, and resumes from its cursor when it is lost.
import type { QueryKey } from "@tanstack/react-query";
import { createParser, type EventSourceMessage } from "eventsource-parser";
import { useEffect, useEffectEvent } from "react";
import { createStore } from "@/lib/store";
import { throttle } from "@/lib/throttle";
import { api, body, connect, queries } from "./client";
import { toProblem, UNREACHABLE } from "./problem";
import type { Changed, Preview } from "./schema";

/** The runtime sends a heartbeat every 15 s, so a longer silence means a dead tunnel. */
const SILENCE_MILLISECONDS = 40_000;
const REOPEN = "reopen";

/** `error` is why the stream is down. */
export const link = createStore<{ everOpened: boolean; error?: unknown }>({ everOpened: false });
export const lastChange = createStore<Changed | null>(null);
/** Counts up whenever the followed log may have grown. */
export const logGrowth = createStore(0);
/** What the followed log's open model calls and cells have written so far, by their ids. */
export const previews = createStore<Record<string, string>>({});

let followed: { log: string; after: number } | undefined;
let attempt = new AbortController();
const changedLogs = new Set<string>();

async function refresh(queryKey: QueryKey) {
  // A request that is under way may have read the state from before the change.
  await queries.cancelQueries({ queryKey });
  await queries.invalidateQueries({ queryKey });
}

const refreshLists = throttle(() => refresh(["studies"]), 400);
const refreshLogs = throttle(() => {
  const ids = [...changedLogs];
  changedLogs.clear();
  return Promise.all(ids.map((id) => refresh(["log", id])));
}, 150);

function noteChange(id?: string) {
  void refreshLists();
  if (!id) return;
  changedLogs.add(id);
  void refreshLogs();
}

function catchUp() {
  // A conversation shows its runs too, and the stream may have missed their changes.
  const shown = queries.getQueryCache().findAll({ queryKey: ["log"], type: "active" });
  for (const { queryKey } of shown) changedLogs.add(String(queryKey[1]));
  noteChange(followed?.log);
  logGrowth.set(logGrowth.get() + 1);
}

function receive({ event, id, data }: EventSourceMessage) {
  if (event === "changed") {
    const change: Changed = JSON.parse(data);
    lastChange.set(change);
    noteChange(change.id);
  } else if (event === "preview") {
    const { call, text }: Preview = JSON.parse(data);
    previews.set({ ...previews.get(), [call]: text });
  } else if (event === "lagged") {
    catchUp();
  } else if (id && followed) {
    followed.after = Number(id);
    logGrowth.set(logGrowth.get() + 1);
  }
}

/** Reads until the stream ends, fails or falls silent. */
async function read(controller: AbortController) {
  const { signal } = controller;
  function watched<Value>(step: Promise<Value>) {
    const watchdog = setTimeout(() => controller.abort(UNREACHABLE), SILENCE_MILLISECONDS);
    return step.finally(() => clearTimeout(watchdog));
  }
  const reply = api.GET("/api/v1/stream", { params: { query: followed }, parseAs: "stream", signal });
  const stream = await watched(body(reply));
  const { everOpened, error } = link.get();
  link.set({ everOpened: true });
  if (everOpened && error) void queries.invalidateQueries();
  catchUp();

  const parser = createParser({ onEvent: receive });
  const reader = stream?.pipeThrough(new TextDecoderStream()).getReader();
  while (reader) {
    const { value } = await watched(reader.read());
    signal.throwIfAborted();
    if (value === undefined) return;
    parser.feed(value);
  }
}

/** Runs for as long as the page does. */
export async function keepStreamOpen() {
  for (let failures = 0; ; ) {
    attempt = new AbortController();
    try {
      // Also after a stream that ended in good order, since the runtime may have gone with it.
      await connect();
      await read(attempt);
    } catch (thrown) {
      if (attempt.signal.reason === REOPEN) continue;
      const error = toProblem(thrown);
      failures = link.get().error ? failures + 1 : 0;
      // The followed run was purged, and the runtime is still there.
      if (followed && error.code.endsWith("_NOT_FOUND")) followed = undefined;
      else link.set({ ...link.get(), error });
    }
    attempt = new AbortController();
    await new Promise((resolve) => {
      setTimeout(resolve, Math.min(3000, 250 * 2 ** failures));
      attempt.signal.addEventListener("abort", resolve);
    });
  }
}

export const reopenStream = () => attempt.abort(REOPEN);

/** Has the stream carry this log's events from `lastSeq` on, while the component is mounted. */
export function useFollowedLog(log: string, lastSeq: number) {
  const cursor = useEffectEvent(() => lastSeq);
  useEffect(() => {
    followed = { log, after: cursor() };
    reopenStream();
    return () => {
      followed = undefined;
      previews.set({});
      reopenStream();
    };
  }, [log]);
}
