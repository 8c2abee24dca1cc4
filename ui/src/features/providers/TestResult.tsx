// What Test connection found, stage by stage.
import { CircleCheck, CircleDashed, CircleX, LoaderCircle } from "lucide-react";
import type { ConnectionTest, ModeSuggestion, TestStageName } from "@/api/schema";
import { Button, Failed, Notice } from "@/components";
import { formatDuration } from "@/lib/format";
import { FORMATS, MODES, TOOL_MODES } from "./data";
import { isUnderWay } from "./testing";

const STAGES: Record<TestStageName, string> = {
  credential: "Credential",
  proxy: "Proxy",
  connection: "Connection",
  tls: "TLS",
  authentication: "Authentication",
  model: "Model",
  structured_output: "Structured output",
  tools: "Tools",
};

const LOOKS = {
  passed: { Icon: CircleCheck, tone: "good" },
  failed: { Icon: CircleX, tone: "bad" },
  skipped: { Icon: CircleDashed, tone: "neutral" },
  running: { Icon: LoaderCircle, tone: "accent spin" },
};

function doubtOf({ calls_tools, schema_enforced }: ConnectionTest) {
  if (!calls_tools) return "the model calls no tools";
  return schema_enforced ? undefined : "the schema is not enforced";
}

interface TestResultProps {
  test: ConnectionTest;
  onAccept?: (suggestion: ModeSuggestion) => unknown;
}

export function TestResult({ test, onAccept }: TestResultProps) {
  const { suggestion } = test;
  const doubt = doubtOf(test);
  const offer = suggestion && onAccept && (
    <Button onClick={() => onAccept(suggestion)}>
      {suggestion.tool_mode
        ? `Use ${TOOL_MODES[suggestion.tool_mode]}`
        : `Use ${MODES[suggestion.structured]} on ${FORMATS[suggestion.format].label}`}
    </Button>
  );
  return (
    <div className="stack">
      <ol className="test-stages" aria-label="Stages">
        {test.stages.map(({ name, status, ms, message }) => {
          const { Icon, tone } = LOOKS[status];
          return (
            <li key={name}>
              <Icon className={`toned tone-${tone}`} role="img" aria-hidden={false} aria-label={status} />
              <span>{STAGES[name]}</span>
              <span className="muted verbatim">{status === "failed" ? "Failed." : message}</span>
              <span className="muted number">{(status === "passed" || status === "failed") && formatDuration(ms)}</span>
            </li>
          );
        })}
      </ol>
      {isUnderWay(test) ? null : test.ok ? (
        <Notice
          tone={doubt ? "warn" : "good"}
          role="status"
          title={doubt ? `The connection works, but ${doubt}.` : "The connection works."}
        />
      ) : (
        <Failed error={{ code: test.code, message: test.message, hint: test.hint }} />
      )}
      {offer}
    </div>
  );
}
