// The times between which the timeline shows events. The address holds them in UTC, and the fields in local time.
import { useLayoutEffect, useRef } from "react";
import { isTerminal, type Standing } from "@/api/log";
import { Button } from "@/components";

const PRESETS = { "1 min": 1, "10 min": 10, "1 h": 60 };

function localText(time?: string) {
  const date = new Date(time ?? Number.NaN);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 19) ?? "";
}

/** Nothing is written into it while it has the focus: that would throw away a part that is half typed. */
function TimeInput({ text, onChange }: { text: string; onChange: (text: string) => void }) {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (input.current && input.current !== document.activeElement) input.current.value = text;
  }, [text]);
  return (
    <input
      ref={input}
      type="datetime-local"
      step={1}
      max="9999-12-31T23:59:59"
      onChange={({ target }) => target.value && onChange(target.value)}
      onBlur={({ target }) => {
        if (!target.value) onChange("");
        target.value ||= text;
      }}
    />
  );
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
    // biome-ignore lint/a11y/noLabelWithoutControl: TimeInput is an input.
    <label className="row muted">
      {label}
      <TimeInput
        text={localText(time)}
        onChange={(text) => onChange({ [name]: new Date(Date.parse(text) + milliseconds).toJSON() })}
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
