// A job's stdout or stderr, one page at a time, so that its size does not matter.
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ArrowDown, ChevronLeft, ChevronRight, SquareTerminal } from "lucide-react";
import { useLayoutEffect, useRef, useState } from "react";
import { api, body } from "@/api/client";
import { isOpen } from "@/api/log";
import type { JobView } from "@/api/schema";
import { Button, Empty, Loaded } from "@/components";
import { formatBytes } from "@/lib/format";
import { asOnTerminal } from "./terminal";

const PAGE_BYTES = 64 * 1024;

/** With no offset the page is the tail. `edge` is the end of the page to show first, if the view is to move. */
interface Position {
  offset?: number;
  edge?: "top" | "bottom";
}

export function Output({ id, job, stream }: { id: string; job: JobView; stream: "stdout" | "stderr" }) {
  const [{ offset, edge }, setPosition] = useState<Position>({ edge: "bottom" });
  const frame = useRef<HTMLPreElement>(null);
  const running = isOpen(job);
  const params = { path: { id, job: job.id }, query: { stream, offset, limit: PAGE_BYTES } };
  const query = useQuery({
    queryKey: ["output", params, running],
    queryFn: ({ signal }) => body(api.GET("/api/v1/runs/{id}/jobs/{job}/output", { params, signal })),
    placeholderData: keepPreviousData,
    refetchInterval: running && 400,
    gcTime: 0,
  });
  const text = query.data?.text;
  useLayoutEffect(() => {
    if (text && edge) frame.current?.scrollTo(0, edge === "top" ? 0 : frame.current.scrollHeight);
  }, [text, edge]);

  return (
    <Loaded query={query}>
      {({ text, start, end, size }) => {
        if (size === 0) return <Empty icon={SquareTerminal} title={`Nothing on ${stream}${running ? " yet" : ""}`} />;
        // Until the page that was asked for has come, a step starts from that one.
        const asked = offset ?? Math.max(0, size - PAGE_BYTES);
        const [from, to] = query.isPlaceholderData ? [asked, Math.min(size, asked + PAGE_BYTES)] : [start, end];
        const toEnd = () => setPosition({ edge: "bottom" });
        const onScroll = ({ currentTarget: { scrollTop, scrollHeight, clientHeight } }: { currentTarget: Element }) => {
          const atBottom = scrollHeight - scrollTop - clientHeight < 8;
          if (query.isPlaceholderData) return;
          if (atBottom && end === size) toEnd();
          else if (!atBottom) setPosition({ offset: offset ?? start });
        };
        return (
          <div className="output">
            <pre
              ref={frame}
              className="scroll verbatim"
              role="log"
              aria-live="off"
              aria-label={stream}
              tabIndex={0}
              onScroll={onScroll}
            >
              {asOnTerminal(text)}
            </pre>
            {(size > PAGE_BYTES || (running && offset !== undefined)) && (
              <div className="row output-position">
                <Button
                  variant="quiet"
                  icon={ChevronLeft}
                  label="Earlier output"
                  disabledBecause={from === 0 && "This is the start."}
                  repeats
                  onClick={() => setPosition({ offset: Math.max(0, from - PAGE_BYTES), edge: "bottom" })}
                />
                <input
                  type="range"
                  className="grow"
                  aria-label="Position in the output"
                  max={Math.max(0, size - PAGE_BYTES)}
                  value={offset ?? size}
                  onChange={(event) => setPosition({ offset: event.target.valueAsNumber, edge: "top" })}
                />
                <Button
                  variant="quiet"
                  icon={ChevronRight}
                  label="Later output"
                  disabledBecause={to === size && "This is the end."}
                  repeats
                  onClick={() => setPosition({ offset: to, edge: "top" })}
                />
                <span className="number small muted">
                  {formatBytes(end)} of {formatBytes(size)}
                </span>
                <Button variant="quiet" icon={ArrowDown} pressed={offset === undefined} onClick={toEnd}>
                  {running ? "Follow" : "End"}
                </Button>
              </div>
            )}
          </div>
        );
      }}
    </Loaded>
  );
}
