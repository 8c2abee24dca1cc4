// Small hooks that several features share.
import { useEffect, useState, useSyncExternalStore } from "react";
import { useSearchParams } from "wouter";

const DRAFT_WRITTEN = "draft-written";

export const readDraft = (name: string) => localStorage.getItem(`draft:${name}`) ?? "";

export function writeDraft(name: string, text: string) {
  if (text) localStorage.setItem(`draft:${name}`, text);
  else localStorage.removeItem(`draft:${name}`);
  dispatchEvent(new Event(DRAFT_WRITTEN));
}

function onDrafts(listener: () => void) {
  const listening = new AbortController();
  for (const type of [DRAFT_WRITTEN, "storage"]) addEventListener(type, listener, { signal: listening.signal });
  return () => listening.abort();
}

/** Text that outlives the page, until it is sent. All tabs show the same, so none writes over another's. */
export function useDraft(name: string) {
  return [useSyncExternalStore(onDrafts, () => readDraft(name)), (text: string) => writeDraft(name, text)] as const;
}

/** What a test of `inputs` gave, for as long as they stay the same. */
export function useResultOf<Result>(inputs: unknown) {
  const now = JSON.stringify(inputs);
  const [kept, keep] = useState<{ of: string; result?: Result }>();
  return [kept?.of === now ? kept.result : undefined, (result?: Result) => keep({ of: now, result })] as const;
}

/** What a test of a form gave, until it is edited or `more` changes. The third value is the form's `onChange`. */
export function useResultOfForm<Result>(more?: unknown) {
  const [edits, setEdits] = useState(0);
  return [...useResultOf<Result>([edits, more]), () => setEdits(edits + 1)] as const;
}

/** A request whose work ends when it is hung up on: by `stop`, or when the component goes. It then gives nothing. */
export function useStoppable() {
  const [running, setRunning] = useState<AbortController>();
  useEffect(() => () => running?.abort(), [running]);
  async function run<Result>(request: (signal: AbortSignal) => Promise<Result>) {
    const controller = new AbortController();
    setRunning(controller);
    try {
      return await request(controller.signal);
    } catch (error) {
      if (!controller.signal.aborted) throw error;
    } finally {
      setRunning(undefined);
    }
  }
  return { run, stop: running && (() => running.abort()) };
}

/** The URL's query, and a way to change some of it. An empty value removes its key. */
export function useUrlQuery() {
  const [query, setQuery] = useSearchParams();
  function change(values: Record<string, string | null>) {
    const next = new URLSearchParams(location.search);
    for (const [key, value] of Object.entries(values)) {
      if (value) next.set(key, value);
      else next.delete(key);
    }
    setQuery(next, { replace: true });
  }
  return [query, change] as const;
}

/** The time in milliseconds, renewed each second while `ticking`. */
export function useNow(ticking: boolean) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    if (!ticking) return;
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, [ticking]);
  return now;
}
