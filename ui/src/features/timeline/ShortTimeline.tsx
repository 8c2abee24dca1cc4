// A timeline short enough to stand in a page with no filters or scrolling of its own, as a plan's is.
import type { Question } from "@/api/schema";
import { Card, Loaded } from "@/components";
import { EventRow } from "./EventRow";
import { useReader } from "./reader";
import { foldRows } from "./rows";

interface ShortTimelineProps {
  id: string;
  base: string;
  live: boolean;
  question?: Question | null;
}

export function ShortTimeline({ id, ...props }: ShortTimelineProps) {
  const reader = useReader(id, {}, "end");
  return (
    <Loaded query={{ data: undefined, ...reader.state.use(), refetch: reader.catchUp }}>
      {({ events }) => (
        <Card flush>
          <ol className="events short" aria-label="Events">
            {foldRows(events).map((row) => (
              <EventRow key={row.first.seq} row={row} log={id} {...props} />
            ))}
          </ol>
        </Card>
      )}
    </Loaded>
  );
}
