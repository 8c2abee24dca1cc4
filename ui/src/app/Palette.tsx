// The command palette: every command, and any study by its words.
import { TextSearch } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useLocation } from "wouter";
import { Dialog, Failed } from "@/components";
import { addressOf, PLACES, useFound } from "@/features/search/found";
import { useRuns } from "@/features/studies/queries";
import { StatusIcon } from "@/features/studies/Status";
import { keysInWords, runCommand, useAllCommands } from "./commands";

interface Choice {
  id: string;
  title: string;
  icon: ReactNode;
  note?: ReactNode;
  disabled?: boolean;
  choose: () => void;
}

export function Palette({ onClose }: { onClose: () => void }) {
  const [text, setText] = useState("");
  const [position, setPosition] = useState(0);
  const [, navigate] = useLocation();
  const words = text.toLowerCase().split(/\s+/);
  const commands = useAllCommands().filter(
    ({ id, title, disabledBecause }) =>
      id !== "command-palette" &&
      (text || !disabledBecause) &&
      words.every((word) => title.toLowerCase().includes(word)),
  );
  const { runs } = useRuns({ q: text.trim() });
  const { found, isSearching, error } = useFound(text.trim());
  const listed = new Set(runs?.slice(0, 8).map((run) => run.run_id));
  const choices: Choice[] = [
    ...commands.map((command) => ({
      id: command.id,
      title: command.title,
      icon: <command.icon />,
      note: command.disabledBecause ?? (command.keys && <kbd>{keysInWords(command.keys)}</kbd>),
      disabled: Boolean(command.disabledBecause),
      choose: () => void runCommand(command),
    })),
    ...(runs ?? []).slice(0, 8).map((run) => ({
      id: run.run_id,
      title: run.objective,
      icon: <StatusIcon of={run} />,
      note: "Study",
      choose: () => navigate(`/runs/${run.run_id}`),
    })),
    ...found.flatMap((study, position) =>
      study.hits
        .filter((hit) => hit.place !== "request" || !listed.has(study.run_id ?? ""))
        .map((hit, index) => ({
          id: `found-${position}-${index}`,
          title: hit.excerpt,
          icon: <TextSearch />,
          note: `${study.by_meaning ? "By meaning" : PLACES[hit.place]} · ${study.title.length > 28 ? `${study.title.slice(0, 27)}…` : study.title}`,
          choose: () => navigate(addressOf(study, hit, text.trim())),
        })),
    ),
  ];
  const current = choices[Math.min(position, choices.length - 1)];

  function choose(choice?: Choice) {
    if (!choice || choice.disabled) return;
    onClose();
    choice.choose();
  }

  return (
    <Dialog title="Command palette" variant="bare" onClose={onClose}>
      <div className="palette">
        <input
          role="combobox"
          aria-label="Command or study"
          aria-expanded
          aria-controls="palette-choices"
          aria-activedescendant={current && `choice-${current.id}`}
          placeholder="Type a command, or search the studies"
          value={text}
          onChange={(event) => {
            setText(event.target.value);
            setPosition(0);
          }}
          onKeyDown={(event) => {
            const step = { ArrowDown: 1, ArrowUp: choices.length - 1, Enter: 0 }[event.key];
            if (step === undefined) return;
            event.preventDefault();
            if (event.key === "Enter") return choose(current);
            const next = (position + step) % choices.length || 0;
            setPosition(next);
            document.getElementById(`choice-${choices[next]?.id}`)?.scrollIntoView({ block: "nearest" });
          }}
        />
        <div id="palette-choices" role="listbox" aria-label="Choices" hidden={!current}>
          {choices.map((choice, index) => (
            // biome-ignore lint/a11y/useKeyWithClickEvents: the keys go to the combobox, which keeps the focus.
            <div
              key={choice.id}
              id={`choice-${choice.id}`}
              role="option"
              tabIndex={-1}
              className="row"
              aria-selected={choice === current}
              aria-disabled={choice.disabled}
              onPointerMove={() => setPosition(index)}
              onClick={() => choose(choice)}
            >
              {choice.icon}
              <span className="grow truncate">{choice.title}</span>
              <span className="small muted">{choice.note}</span>
            </div>
          ))}
        </div>
        {error && (
          <div className="padded">
            <Failed error={error} />
          </div>
        )}
        {!current && !error && (
          <p className="muted padded">{isSearching ? "Searching…" : "No command or study matches."}</p>
        )}
      </div>
    </Dialog>
  );
}
