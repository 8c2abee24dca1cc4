// Forms and their controls.
import { Search } from "lucide-react";
import {
  cloneElement,
  createContext,
  type HTMLAttributes,
  type ReactElement,
  type ReactNode,
  use,
  useEffect,
  useEffectEvent,
  useId,
  useState,
} from "react";
import { Button, type ButtonProps } from "./Button";
import { Failed } from "./states";
import { reportProblem } from "./toasts";

const Submitting = createContext(false);

const bringIntoView = (element: HTMLElement | null) => void element?.scrollIntoView({ block: "nearest" });

interface FormProps {
  label: string;
  /** A rejection is shown below the form, which keeps what was typed, or as a toast if the form has gone. */
  onSubmit: (fields: FormData) => Promise<unknown>;
  /** Follows a success, unless the form has gone: by then another dialog may be open in its place. */
  onDone?: () => void;
  onChange?: () => void;
  children: ReactNode;
  className?: string;
}

/** Submits once at a time, by its `Submit` button or by Ctrl+Enter. */
export function Form({ label, onSubmit, onDone, onChange, children, className = "stack" }: FormProps) {
  const [submitting, setSubmitting] = useState(false);
  const [error, setError] = useState<unknown>();
  return (
    <form
      aria-label={label}
      className={className}
      onSubmit={(event) => {
        event.preventDefault();
        if (submitting) return;
        setSubmitting(true);
        setError(undefined);
        const form = event.currentTarget;
        onSubmit(new FormData(form))
          .then(() => form.isConnected && onDone?.())
          .catch((error) => (form.isConnected ? setError(error) : reportProblem(error)))
          .finally(() => setSubmitting(false));
      }}
      onChange={onChange}
      onKeyDown={(event) => {
        if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
        event.preventDefault();
        event.currentTarget.querySelector<HTMLElement>("[type=submit]")?.click();
      }}
    >
      <Submitting value={submitting}>{children}</Submitting>
      {error !== undefined && (
        <div ref={bringIntoView}>
          <Failed error={error} />
        </div>
      )}
    </form>
  );
}

export function Submit(props: ButtonProps) {
  return <Button variant="primary" {...props} type="submit" busy={use(Submitting)} />;
}

interface FieldProps {
  label: string;
  hint?: ReactNode;
  error?: string;
  /** One input, select or textarea. */
  children: ReactElement<HTMLAttributes<HTMLElement>>;
}

export function Field({ label, hint, error, children }: FieldProps) {
  const id = useId();
  const note = error ?? hint;
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {cloneElement(children, { id, "aria-describedby": note ? `${id}note` : undefined, "aria-invalid": !!error })}
      {note && (
        <p id={`${id}note`} className={error ? "small toned tone-bad" : "small muted"}>
          {note}
        </p>
      )}
    </div>
  );
}

interface ToggleProps {
  label: string;
  hint?: ReactNode;
  checked: boolean;
  onChange: (checked: boolean) => void;
}

export function Toggle({ label, hint, checked, onChange }: ToggleProps) {
  const id = useId();
  return (
    <div className="row toggle">
      <div className="grow">
        <label htmlFor={id}>{label}</label>
        <p id={`${id}hint`} className="small muted">
          {hint}
        </p>
      </div>
      <button
        id={id}
        type="button"
        role="switch"
        aria-checked={checked}
        aria-describedby={`${id}hint`}
        onClick={() => onChange(!checked)}
      />
    </div>
  );
}

interface SegmentsProps<Value> {
  label: string;
  value: Value;
  options: readonly { value: Value; label: string; count?: string }[];
  onChange: (value: Value) => void;
}

/** One choice among a few, all in view. */
export function Segments<Value extends string>({ label, value, options, onChange }: SegmentsProps<Value>) {
  return (
    <fieldset className="segments" aria-label={label}>
      {options.map((option) => (
        <button
          key={option.value}
          type="button"
          aria-pressed={option.value === value}
          onClick={() => onChange(option.value)}
        >
          {option.label}
          {option.count !== undefined && <span className="count"> {option.count}</span>}
        </button>
      ))}
    </fieldset>
  );
}

/** Reports its text when the typing pauses. The `/` key goes to it. */
export function SearchBox({ label, value, onChange }: { label: string; value: string; onChange(text: string): void }) {
  const [typed, setTyped] = useState<string>();
  const report = useEffectEvent(onChange);
  useEffect(() => {
    if (typed === undefined) return;
    const timer = setTimeout(() => {
      report(typed);
      setTyped(undefined);
    }, 180);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <div className="search-box">
      <Search />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={typed ?? value}
        onChange={(event) => setTyped(event.target.value)}
      />
    </div>
  );
}
