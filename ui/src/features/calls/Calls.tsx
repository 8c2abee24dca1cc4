// Model calls: what each was for, what it cost, and exactly what was sent and received.
import { useQuery } from "@tanstack/react-query";
import { Sparkle } from "lucide-react";
import { useState } from "react";
import { api, body } from "@/api/client";
import { isOpen, useCalls } from "@/api/log";
import type { CallDetail, Failure, ModelCall } from "@/api/schema";
import { Browser, Detail, Empty, Facts, Failed, Loaded, Segments } from "@/components";
import type { LogPaneProps } from "@/features/room/RunRoom";
import { LookBadge, LookIcon, PROGRESS_LOOKS } from "@/features/studies/Status";
import { formatClock, formatCompact, formatCost, formatCount, formatDuration, inWords } from "@/lib/format";
import Code from "@/viewers/Code";
import { Json, Text } from "@/viewers/Text";
import { callTitle } from "./title";

const VIEWS = [
  { value: "reply", label: "Reply" },
  { value: "prompt", label: "Prompt" },
  { value: "schema", label: "Schema" },
  { value: "transcript", label: "Raw exchange" },
];

export default function Calls({ id, base, item }: LogPaneProps) {
  const [view, setView] = useState("reply");
  return (
    <Loaded query={useCalls(id)}>
      {(calls) =>
        calls.length === 0 ? (
          <Empty icon={Sparkle} title="No model calls">
            Each prompt and reply shows here, exactly as it was sent. Standard models and written steps need none.
          </Empty>
        ) : (
          <Browser
            label="Model calls"
            base={`${base}/calls`}
            items={calls}
            chosen={item}
            initial={calls.findLast(({ status }) => status !== "abandoned")}
            row={(call) => (
              <>
                <LookIcon look={PROGRESS_LOOKS[call.status]} />
                <div className="grow">
                  <p className="truncate">{callTitle(call)}</p>
                  <p className="truncate small muted">
                    {call.model}
                    {call.tokens && ` · ${formatCompact(call.tokens.input + call.tokens.output)} tokens`}
                  </p>
                </div>
                {call.latency_ms > 0 && <span className="number small muted">{formatDuration(call.latency_ms)}</span>}
              </>
            )}
            detail={(call) => <CallView {...{ id, call, view, setView }} />}
          />
        )
      }
    </Loaded>
  );
}

function costOfCall({ cost_usd, charges }: ModelCall) {
  if (charges.length > 0 && charges.every(({ pricing }) => pricing === "free")) return "free";
  if (charges.some(({ at_most_usd }) => at_most_usd == null)) return formatCost(null);
  const atMost = formatCost(charges.reduce((sum, { at_most_usd }) => sum + (at_most_usd ?? 0), 0));
  const assumed = charges.some(({ pricing }) => pricing === "assumed") ? " (assumed price)" : "";
  return `${cost_usd == null && charges.length > 0 ? "at most " : ""}${atMost}${assumed}`;
}

function CallView({
  id,
  call,
  view,
  setView,
}: {
  id: string;
  call: ModelCall;
  view: string;
  setView(view: string): void;
}) {
  const open = isOpen(call);
  const detail = useQuery({
    queryKey: ["log", id, "calls", call.id],
    queryFn: () => body(api.GET("/api/v1/runs/{id}/model-calls/{call}", { params: { path: { id, call: call.id } } })),
    refetchInterval: open && 400,
  });
  const { tokens } = call;
  const part = (count: number, name: string) => (count ? ` (${formatCount(count)} ${name})` : "");
  const summary = (
    <>
      <Facts
        inline
        facts={{
          Model: `${call.provider} / ${call.model}${call.fallback ? " (fallback)" : ""}`,
          Route: inWords(call.route),
          Started: formatClock(call.started_at),
          Duration: call.latency_ms > 0 && formatDuration(call.latency_ms),
          "Tokens in": !open && (tokens ? formatCount(tokens.input) + part(tokens.cached, "cached") : "unavailable"),
          "Tokens out":
            !open && (tokens ? formatCount(tokens.output) + part(tokens.reasoning, "reasoning") : "unavailable"),
          "Estimated cost": !open && costOfCall(call),
          Attempts: !open && call.attempts,
          Repairs: !open && call.repairs,
        }}
      />
      {call.status === "failed" && call.failure && <Failed error={call.failure} />}
    </>
  );
  return (
    <Detail
      title={callTitle(call)}
      actions={<LookBadge look={PROGRESS_LOOKS[call.status]} />}
      summary={summary}
      views={<Segments label="View" value={view} options={VIEWS} onChange={setView} />}
    >
      <Loaded query={detail}>{(detail) => <Content {...{ detail, view, call }} />}</Loaded>
    </Detail>
  );
}

function Content({ detail, view, call }: { detail: CallDetail; view: string; call: ModelCall }) {
  const [open, isATurn] = [isOpen(call), call.purpose.kind === "turn" || call.purpose.kind === "summary"];
  const nothing = <p className="muted">{open ? "Waiting for the model." : "No valid reply arrived."}</p>;
  if (view === "schema") return <Json value={detail.schema} />;
  const { exchanges = [] } = (detail.transcript ?? {}) as { exchanges?: Exchange[] };
  if (view === "transcript") {
    return exchanges.length > 0 ? exchanges.map((it, index) => <ExchangeView key={index} exchange={it} />) : nothing;
  }
  if (view === "prompt") {
    return (
      <>
        <h3>System</h3>
        <Text text={detail.system} label="system text" />
        <h3>User</h3>
        {detail.prompt ? (
          <Text text={detail.prompt} label="prompt" />
        ) : (
          <p className="muted">The model gets the conversation so far. Raw exchange has what was new in this turn.</p>
        )}
      </>
    );
  }
  if (!detail.answer) {
    const text = detail.live_text || exchanges.at(-1)?.text;
    return text ? <Text text={text} label="reply" /> : nothing;
  }
  if (isATurn) return <TurnView turn={detail.answer as Turn} />;
  const { approach, script } = detail.answer as Record<string, unknown>;
  if (typeof approach !== "string" || typeof script !== "string") return <Json value={detail.answer} />;
  return (
    <>
      <p className="verbatim">{approach}</p>
      <Code source={script} />
    </>
  );
}

/** The model's side of one turn of a conversation. */
interface Turn {
  text: string;
  calls: { name: string; arguments: string }[];
}

function TurnView({ turn }: { turn: Turn }) {
  return (
    <>
      {turn.text && <Text text={turn.text} label="reply" />}
      {turn.calls.map((call, index) => (
        <div key={index} className="stack tight">
          <h3 className="verbatim">{call.name}</h3>
          <Text text={call.arguments} label="arguments" />
        </div>
      ))}
    </>
  );
}

/** One request of a call and the provider's reply, as the transcript has them. */
interface Exchange {
  purpose: string;
  provider: string;
  model: string;
  url?: string;
  status?: number;
  ms: number;
  failure?: Failure;
  request: unknown;
  reply?: string;
  text?: string;
}

function ExchangeView({ exchange }: { exchange: Exchange }) {
  const { purpose, provider, model, url, status, ms, failure, request, reply } = exchange;
  return (
    <>
      <h3>{inWords(purpose)}</h3>
      <Facts
        inline
        facts={{
          Model: `${provider} / ${model}`,
          Address: url,
          Status: status,
          Duration: formatDuration(ms),
          Failure: failure?.code,
        }}
      />
      <Json value={request} />
      {reply && <Text text={reply} label="raw reply" />}
    </>
  );
}
