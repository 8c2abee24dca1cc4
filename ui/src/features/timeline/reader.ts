// A window onto a log of any length: a few hundred neighbouring events that match a query, moved page by page.
import { useEffect, useEffectEvent, useMemo } from "react";
import { api, body } from "@/api/client";
import type { LogEvent } from "@/api/log";
import type { paths } from "@/api/schema";
import { logGrowth } from "@/api/stream";
import { createStore } from "@/lib/store";
import { throttle } from "@/lib/throttle";

const PAGE = 100;
const CAPACITY = 300;

type EventParameters = NonNullable<paths["/api/v1/runs/{id}/events"]["get"]["parameters"]["query"]>;
export type EventQuery = Pick<EventParameters, "filter" | "q" | "since" | "until">;

/** A number is the `seq` of an event. */
export type Place = "start" | "end" | number;

export interface EventWindow {
  events: LogEvent[];
  /** Whether matching events lie before and after these. */
  earlier: boolean;
  later: boolean;
  /** Set when the window has jumped, to say where. */
  place?: Place;
}

function createReader(id: string, query: EventQuery) {
  const state = createStore<{ data?: EventWindow; error: unknown }>({ error: null });
  let queue = Promise.resolve();

  async function page(range: { after?: number; before?: number }) {
    const params = { path: { id }, query: { ...query, ...range, limit: PAGE } };
    const { items, has_more } = await body(api.GET("/api/v1/runs/{id}/events", { params }));
    return { events: items as LogEvent[], more: has_more };
  }

  /** Moves run one at a time, each from where the last one left the window, so no event is missed or repeated. */
  function move(step: (current?: EventWindow) => Promise<EventWindow | undefined>) {
    queue = queue.then(async () => {
      const current = state.get().data;
      try {
        const data = await step(current);
        if (data) state.set({ data, error: null });
      } catch (error) {
        state.set({ data: current, error });
      }
    });
    return queue;
  }

  async function at(place: Place): Promise<EventWindow> {
    const first = place === "start" ? 1 : place === "end" ? Number.MAX_SAFE_INTEGER : place;
    const none = { events: [], more: false };
    const [before, after] = await Promise.all([
      place === "start" ? none : page({ before: first }),
      place === "end" ? none : page({ after: first - 1 }),
    ]);
    return { events: [...before.events, ...after.events], earlier: before.more, later: after.more, place };
  }

  const next = (current: EventWindow) => page({ after: current.events.at(-1)?.seq ?? 0 });

  function extended(current: EventWindow, added: { events: LogEvent[]; more: boolean }): EventWindow {
    const events = [...current.events, ...added.events];
    return { events: events.slice(-CAPACITY), earlier: current.earlier || events.length > CAPACITY, later: added.more };
  }

  const reader = {
    state,
    /** Whether the user is at the end, so that new events may push old ones out. */
    following: true,
    jump: (place: Place) => move(() => at(place)),
    readEarlier: (from: EventWindow) =>
      move(async (current) => {
        if (current !== from) return;
        const added = await page({ before: current.events[0]?.seq });
        const events = [...added.events, ...current.events];
        return {
          events: events.slice(0, CAPACITY),
          earlier: added.more,
          later: current.later || events.length > CAPACITY,
        };
      }),
    readLater: (from: EventWindow) =>
      move(async (current) => (current === from ? extended(current, await next(current)) : undefined)),
    catchUp: () =>
      move(async (current) => {
        if (!current) return at("end");
        if (current.later) return;
        const added = await next(current);
        if (added.events.length === 0) return;
        if (reader.following) return added.more ? { ...(await at("end")), place: undefined } : extended(current, added);
        const full = current.events.length + added.events.length > CAPACITY;
        return full ? { ...current, later: true, place: undefined } : extended(current, added);
      }),
  };
  return reader;
}

export type Reader = ReturnType<typeof createReader>;

/** Opens at `place`, and takes in new events as the stream tells of them. */
export function useReader(id: string, { filter, q, since, until }: EventQuery, place: Place) {
  const reader = useMemo(() => createReader(id, { filter, q, since, until }), [id, filter, q, since, until]);
  const opening = useEffectEvent(() => place);
  useEffect(() => void reader.jump(opening()), [reader]);
  useEffect(() => logGrowth.subscribe(throttle(reader.catchUp, 120)), [reader]);
  return reader;
}
