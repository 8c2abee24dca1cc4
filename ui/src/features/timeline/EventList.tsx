// The scrolling list of a timeline. It follows the tail until the user scrolls, and reads on as an edge comes near.
import { ArrowDown, SearchX } from "lucide-react";
import { useEffectEvent, useLayoutEffect, useRef, useState } from "react";
import { isTerminal, type Standing } from "@/api/log";
import { Button, Empty } from "@/components";
import { QuestionCard } from "@/features/room/QuestionCard";
import { EventRow } from "./EventRow";
import type { EventWindow, Reader } from "./reader";
import { foldRows } from "./rows";

const EDGE_PIXELS = 400;

interface EventListProps {
  id: string;
  standing: Standing;
  base: string;
  reader: Reader;
  shown: EventWindow;
  /** A search or a time range can match an action's start and not its end. */
  partial: boolean;
  /** The event whose row was opened last. */
  marked?: number;
  onMark: (seq?: number) => void;
}

export function EventList({ id, standing, base, reader, shown, partial, marked, onMark }: EventListProps) {
  const frame = useRef<HTMLDivElement>(null);
  /** The rows in view and how far below the top each is, to keep them still when the window moves. */
  const anchors = useRef<{ seq?: string; offset: number }[]>([]);
  const [following, setFollowing] = useState(true);
  const rows = foldRows(shown.events);
  const rowOf = (event?: number) => rows.find(({ events }) => events.some(({ seq }) => seq === event));
  const markedRow = rowOf(marked);

  function onScroll() {
    if (!frame.current) return;
    const { scrollTop, scrollHeight, clientHeight } = frame.current;
    const below = scrollHeight - scrollTop - clientHeight;
    reader.following = below < 8 && !shown.later;
    setFollowing(reader.following);
    anchors.current = [...frame.current.querySelectorAll<HTMLElement>("[data-seq]")]
      .map((row) => ({ seq: row.dataset.seq, offset: row.offsetTop - scrollTop }))
      .filter(({ offset }) => offset >= 0);
    if (scrollTop < EDGE_PIXELS && shown.earlier) void reader.readEarlier(shown);
    else if (below < EDGE_PIXELS && shown.later) void reader.readLater(shown);
  }

  const place = useEffectEvent((shown: EventWindow) => {
    const element = frame.current;
    if (!element) return;
    const topOf = (seq?: string | number) => element.querySelector<HTMLElement>(`[data-seq="${seq}"]`)?.offsetTop;
    const anchor = anchors.current.find(({ seq }) => topOf(seq) !== undefined);
    if (shown.place === "start") element.scrollTop = 0;
    else if (typeof shown.place === "number") element.scrollTop = (topOf(rowOf(shown.place)?.first.seq) ?? 0) - 90;
    else if (shown.place === "end" || reader.following) element.scrollTop = element.scrollHeight;
    else if (anchor) element.scrollTop = (topOf(anchor.seq) ?? 0) - anchor.offset;
    onScroll();
  });
  useLayoutEffect(() => place(shown), [shown]);

  // A question's card or a new toolbar must not push the tail out of view. A row that the user opens may.
  const onResize = useEffectEvent(() => {
    if (reader.following) frame.current?.scrollTo(0, frame.current.scrollHeight);
    onScroll();
  });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => onResize());
    for (const element of [frame.current, frame.current?.lastElementChild]) if (element) observer.observe(element);
    return () => observer.disconnect();
  }, []);

  const asked = shown.events.some(
    (event) => event.type === "question.asked" && event.data.id === standing.question?.id,
  );
  const ended = isTerminal(standing.status);
  const live = !ended && standing.status !== "INTERRUPTED" && !partial && !shown.later;
  return (
    <>
      {standing.question && !asked && (
        <div className="room-question">
          <QuestionCard log={id} question={standing.question} />
        </div>
      )}
      <div ref={frame} className="scroll event-frame" onScroll={onScroll}>
        {rows.length === 0 && <Empty icon={SearchX} title="No event matches" />}
        <ol className="events" aria-label="Events">
          {rows.map((row) => (
            <EventRow
              key={row.first.seq}
              log={id}
              question={standing.question}
              marked={row === markedRow}
              onToggle={(open) => {
                if (open) reader.following = false;
                if (open || row === markedRow) onMark(open ? row.first.seq : undefined);
              }}
              {...{ row, base, live }}
            />
          ))}
        </ol>
      </div>
      {!following && (
        <div className="floating">
          <Button icon={ArrowDown} onClick={() => reader.jump("end")}>
            {ended ? "Go to the end" : "Follow live"}
          </Button>
        </div>
      )}
    </>
  );
}
