// Folds the start and the end of an action into one row.
import type { LogEvent } from "@/api/log";
import type { Ending } from "@/api/schema";

export interface Row {
  /** The row stands where this event does. */
  first: LogEvent;
  events: LogEvent[];
  /** The id of the job, call or task, if the row is its start or end. */
  action?: string;
  ending?: Ending;
}

function actionOf(event: LogEvent): Pick<Row, "action" | "ending"> {
  switch (event.type) {
    case "job.started":
    case "job.queued":
    case "job.running":
    case "job.stop_requested":
    case "model.started":
    case "model.reserved":
    case "task.started":
      return { action: event.data.id };
    case "job.finished":
    case "model.finished":
    case "task.finished":
      return { action: event.data.id, ending: event.data };
    default:
      return {};
  }
}

export function foldRows(events: LogEvent[]) {
  const rows = new Map<string | number, Row>();
  for (const event of events) {
    const { action, ending } = actionOf(event);
    const earlier = rows.get(action ?? event.seq);
    const events = [...(earlier?.events ?? []), event];
    rows.set(action ?? event.seq, { first: earlier?.first ?? event, events, action, ending });
  }
  return [...rows.values()];
}
