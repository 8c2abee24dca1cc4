// The times between which the timeline shows events. The address holds them in UTC, and the fields in local time.
import { isTerminal, type Standing } from "@/api/log";
import { Button } from "@/components";

const PRESETS = { "1 min": 1, "10 min": 10, "1 h": 60 };

function localText(time?: string) {
  const date = new Date(time ?? Number.NaN);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 19) ?? "";
}

interface TimeRangeProps {
  standing: Standing;
  since?: string;
  until?: string;
  onChange: (range: { since?: string | null; until?: string | null }) => void;
}

export function TimeRange({ standing, since, until, onChange }: TimeRangeProps) {
  const end = () => (isTerminal(standing.status) ? Date.parse(standing.updated_at) : Date.now());
  // Rows show whole seconds, so "To" takes in the whole of its second.
  const field = (label: string, name: "since" | "until", time: string | undefined, milliseconds: number) => (
    <label className="row muted">
      {label}
      <input
        type="datetime-local"
        step={1}
        value={localText(time)}
        onChange={(event) => onChange({ [name]: new Date(Date.parse(event.target.value) + milliseconds).toJSON() })}
      />
    </label>
  );
  return (
    <div className="toolbar time-range">
      {field("From", "since", since ?? standing.created_at, 0)}
      {field("To", "until", until ?? (isTerminal(standing.status) ? standing.updated_at : undefined), 999)}
      <span className="muted push">Last</span>
      {Object.entries(PRESETS).map(([label, minutes]) => (
        <Button
          key={label}
          onClick={() => onChange({ since: new Date(end() - minutes * 60_000).toJSON(), until: null })}
        >
          {label}
        </Button>
      ))}
    </div>
  );
}
