// Plain text or JSON, exactly as it is, with a button that copies it.
import { CopyButton } from "@/components";
import "./viewers.css";

export function Text({ text, label }: { text: string; label: string }) {
  return (
    <div className="text-block">
      <pre className="verbatim">{text}</pre>
      <CopyButton text={text} label={`Copy ${label}`} />
    </div>
  );
}

export function Json({ value }: { value: unknown }) {
  return <Text text={JSON.stringify(value, null, 2)} label="JSON" />;
}
