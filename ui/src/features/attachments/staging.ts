// Brings files and folders to the runtime, one after another. The work goes on when the page is left.
import { useQuery } from "@tanstack/react-query";
import { api, body, queries } from "@/api/client";
import { type Problem, toProblem, UNREACHABLE } from "@/api/problem";
import type { Attachment } from "@/api/schema";
import { createStore } from "@/lib/store";
import { platform } from "@/platform";
import type { Progress } from "@/platform/types";
import { type Folder, limitProblem, packFolder } from "./folders";

const MAX_ATTACHMENTS = 20;
const MAX_FILE_BYTES = 2 ** 31;

/** A `path` is on the runtime's machine. A `pathToSend` is on this computer, while the runtime is on another. */
export type Source = { file: File } | { folder: Folder } | { path: string; link: boolean } | { pathToSend: string };

export interface Arrival {
  key: number;
  name: string;
  /** The runtime keeps what is staged under this name until a message takes it. */
  draft: string;
  /** One that a reload cut off has none. */
  source?: Source;
  /** Of an upload. The runtime reports on the paths that it reads. */
  progress?: Progress;
  problem?: Problem;
  abort: AbortController;
}

const UNDER_WAY = "arrivals";
const CUT_OFF: Problem = {
  code: "ATTACHMENT_UNREADABLE",
  message: "The upload was cut off.",
  hint: "Attach it again.",
};

let lastKey = 0;
let queue = Promise.resolve();

// A reload ends every upload, and must not make a file vanish from its message without a word.
const cutOff: Pick<Arrival, "name" | "draft">[] = JSON.parse(sessionStorage.getItem(UNDER_WAY) ?? "[]");
const arrivals = createStore<Arrival[]>(
  cutOff.map((it) => ({ ...it, key: ++lastKey, problem: CUT_OFF, abort: new AbortController() })),
);
arrivals.subscribe(() =>
  sessionStorage.setItem(UNDER_WAY, JSON.stringify(arrivals.get().map(({ name, draft }) => ({ name, draft })))),
);

/** The files of an unsent message, and why it must wait for them, if it must. */
export function useStaged(draft: string) {
  const arriving = arrivals.use().filter((arrival) => arrival.draft === draft);
  const isBusy = arriving.some(({ problem }) => !problem);
  const { data } = useQuery({
    queryKey: ["attachments", draft],
    queryFn: () => body(api.GET("/api/v1/attachments", { params: { query: { draft } } })),
    // Only a source on the runtime's machine can change unasked.
    refetchInterval: ({ state }) => (isBusy ? 250 : state.data?.items.some(({ source }) => source) && 1500),
    gcTime: 0,
  });
  const { items = [], transfers = [] } = data ?? {};
  const obstacle = isBusy || !data ? "The attachments are still being read." : whyBlocked(items, arriving);
  return { draft, items, transfers, arriving, obstacle };
}

function whyBlocked(items: Attachment[], [failed]: Arrival[]) {
  const unsettled = items.find(({ problem }) => problem);
  const stale = items.find(({ linked, changed }) => linked && changed);
  if (failed) return `${failed.name} was not attached. Attach it again, or dismiss it.`;
  if (unsettled) return `Choose how to read ${unsettled.name}.`;
  if (stale) return `Restage ${stale.name}, which has changed.`;
  return items.length > MAX_ATTACHMENTS ? `A message takes at most ${MAX_ATTACHMENTS} attachments.` : null;
}

export const refresh = () => queries.invalidateQueries({ queryKey: ["attachments"] });

export function dismiss({ key, abort }: Arrival) {
  abort.abort();
  arrivals.set(arrivals.get().filter((other) => other.key !== key));
}

function change(key: number, changes: Partial<Arrival>) {
  arrivals.set(arrivals.get().map((other) => (other.key === key ? { ...other, ...changes } : other)));
}

function nameOf(source: Source) {
  if ("file" in source) return source.file.name;
  if ("folder" in source) return source.folder.name;
  const path = "path" in source ? source.path : source.pathToSend;
  return path.split(/[/\\]/).filter(Boolean).at(-1) ?? path;
}

export function stage(draft: string, source: Source) {
  const arrival: Arrival = { key: ++lastKey, name: nameOf(source), draft, source, abort: new AbortController() };
  const isReplaced = (other: Arrival) => other.problem && other.draft === draft && other.name === arrival.name;
  arrivals.set([...arrivals.get().filter((other) => !isReplaced(other)), arrival]);
  queue = queue.then(async () => {
    try {
      arrival.abort.signal.throwIfAborted();
      await deliver(arrival, source);
      await refresh();
      dismiss(arrival);
    } catch (error) {
      change(arrival.key, { problem: toProblem(error) });
    }
  });
}

async function deliver(arrival: Arrival, source: Source) {
  const { draft, abort } = arrival;
  if ("path" in source) {
    await body(api.POST("/api/v1/attachments/from-path", { body: { ...source, draft }, signal: abort.signal }));
  } else if ("pathToSend" in source) {
    const report = (progress: Progress) => change(arrival.key, { progress });
    await platform.shell?.upload(source.pathToSend, draft, report, abort.signal);
  } else if ("folder" in source) {
    const { zip, leftOut } = await packFolder(source.folder);
    await upload(arrival, zip, { source_kind: "directory", left_out: leftOut.join("/") });
  } else if (source.file.size > MAX_FILE_BYTES) {
    // A browser that is refused in the middle of sending reports only a broken connection.
    throw limitProblem(`"${arrival.name}" is past the limit of 2 GiB for a file that is copied.`);
  } else {
    await upload(arrival, source.file, {});
  }
}

/** Unlike `fetch`, this reports progress. The browser streams the file from its disk. */
async function upload({ key, name, draft, abort }: Arrival, content: Blob, query: Record<string, string>) {
  const { url, token } = await platform.connection();
  abort.signal.throwIfAborted();
  const request = new XMLHttpRequest();
  request.open("POST", `${url}/api/v1/attachments/upload?${new URLSearchParams({ ...query, name, draft })}`);
  request.setRequestHeader("Authorization", `Bearer ${token}`);
  request.setRequestHeader("Content-Type", "application/octet-stream");
  request.responseType = "json";
  request.upload.onprogress = ({ loaded }) =>
    change(key, { progress: { done_bytes: loaded, total_bytes: content.size } });
  abort.signal.onabort = () => request.abort();
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(content);
  });
  if (request.status !== 200) throw request.response?.error ?? UNREACHABLE;
}
