// Plain text or JSON, exactly as it is, with a button that copies it.
import { CopyButton } from "@/components";
import "./viewers.css";

/** Laying out more than this would stall the page. The button still copies all. */
const MOST_CHARACTERS = 300_000;

export function Text({ text, label }: { text: string; label: string }) {
  return (
    <div className="text-block">
      <pre className="verbatim" tabIndex={0}>
        {text.length > MOST_CHARACTERS ? `${text.slice(0, MOST_CHARACTERS)}\n… Copy it to read the rest.` : text}
      </pre>
      <CopyButton text={text} label={`Copy ${label}`} />
    </div>
  );
}

export function Json({ value }: { value: unknown }) {
  return <Text text={JSON.stringify(value, null, 2)} label="JSON" />;
}
