// Conversation: what was said and done, what is happening now, and the place to write the next message.
import { useRef, useState } from "react";
import { flushSync } from "react-dom";
import { api } from "@/api/client";
import { command, isOpen, of, useCalls } from "@/api/log";
import type { ConversationEntry, PlanState } from "@/api/schema";
import { Button, Loaded, Notice, reportProblem } from "@/components";
import { useDraft } from "@/lib/hooks";
import { AnswerCard } from "./AnswerCard";
import { ApprovesItself, Composer } from "./Composer";
import { type EntryProps, isAnswer, isPending, isTool, useEntries } from "./entries";
import { AskedQuestion, ModelText, UserMessage } from "./messages";
import { Present } from "./Present";
import { Study } from "./Study";
import { Cell, MadeTable, OpenedTable, OtherStep, PaperSearch, Summary } from "./steps";
import { useTail } from "./useTail";

/** How many entries of a long conversation are drawn at first, and at each call for earlier ones. */
const SHOWN_AT_ONCE = 150;

export function Conversation({ id, plan }: { id: string; plan: PlanState }) {
  const { frame, follow } = useTail();
  const [text, setText] = useDraft(`message:${id}`);

  async function send(attachments: string[]) {
    await command(id, api.POST("/api/v1/plans/{id}/messages", { ...of(id), body: { text, attachments } }));
    follow();
  }
  function allow(approves_itself: boolean) {
    const body = { assume_defaults: plan.assume_defaults, approves_itself };
    command(id, api.POST("/api/v1/plans/{id}/autonomy", { ...of(id), body })).catch(reportProblem);
  }

  return (
    <>
      <div ref={frame} className="scroll">
        <div className="column conversation">
          {plan.client && (
            <Notice tone="neutral" title={`The MCP client ${plan.client} calls the tools here.`}>
              <p>It relays your request, and may have read your files itself, so a study of them is exploratory.</p>
            </Notice>
          )}
          <Loaded query={useEntries(id)}>{(entries) => <Entries plan={plan} entries={entries} />}</Loaded>
        </div>
      </div>
      <div className="reply">
        <Composer draft={id} compact placeholder={invitation(plan)} text={text} onChange={setText} onSend={send}>
          <ApprovesItself checked={Boolean(plan.approves_itself)} onChange={allow} />
        </Composer>
      </div>
    </>
  );
}

function invitation({ status, question, client }: PlanState) {
  if (client && status !== "AWAITING_INPUT") return "While it is connected, the client gets this with its next result";
  if (status === "RUNNING") return "Add something. The model reads it at its next turn";
  if (status !== "AWAITING_INPUT") return "Ask a follow-up";
  return question ? "Or reply here, with files if you like" : "Or say what to change. That turns this contract down";
}

function Entries({ plan, entries }: { plan: PlanState; entries: ConversationEntry[] }) {
  const call = useCalls(plan.plan_id).data?.findLast(isOpen);
  const current = entries.find(isPending);
  const [first, setFirst] = useState(Math.max(0, entries.length - SHOWN_AT_ONCE));
  const list = useRef<HTMLOListElement>(null);

  function showEarlier() {
    const top = list.current?.querySelector(":scope > li:not(:empty)");
    flushSync(() => setFirst(Math.max(0, first - SHOWN_AT_ONCE)));
    top?.scrollIntoView({ block: "center" });
  }

  function show(entry: ConversationEntry, index: number) {
    if (entry.role === "assistant") return entry.text && <ModelText text={entry.text} />;
    if (entry.role === "summary") return <Summary text={entry.text} />;
    if (entry.role === "user") {
      const interrupts = index > 0 && !isAnswer(entries[index - 1]);
      const waits = call ? Date.parse(call.started_at) < Date.parse(entry.time) : Boolean(current);
      return <UserMessage {...{ plan, entry, interrupts, waits }} />;
    }
    if (entry.result?.kind === "answer") {
      return <AnswerCard plan={plan} entries={entries} answer={entry.result} entryId={entry.id} />;
    }
    return <Tool plan={plan} entry={entry} isCurrent={entry === current} />;
  }

  const isClosing = isAnswer(entries.at(-1)) && entries.every((entry) => entry.role !== "user" || entry.heard);
  // A plan of version 0.1 has a contract that no tool drafted.
  const ownDraft = !entries.some((entry) => isTool(entry) && entry.draft) && plan.draft;
  return (
    <>
      {first > 0 && <Button onClick={showEarlier}>Show earlier messages</Button>}
      <ol ref={list} className="entries" aria-label="Conversation">
        {entries.slice(first).map((entry, index) => (
          <li key={entry.id}>{show(entry, first + index)}</li>
        ))}
        {ownDraft && (
          <li>
            <Study plan={plan} draft={ownDraft} runId={plan.run_id} isOpen={!plan.run_id} />
          </li>
        )}
        <Present plan={plan} call={call} showsNoWork={Boolean(current) || isClosing} />
      </ol>
    </>
  );
}

function Tool(props: EntryProps & { isCurrent: boolean }) {
  const { plan, entry, isCurrent } = props;
  if (entry.draft) {
    const isOpen = isCurrent && !entry.run_id && !entry.response;
    return <Study draft={entry.draft} runId={entry.run_id} byItself={entry.approved_itself} {...{ plan, isOpen }} />;
  }
  if (entry.tool === "run_code") return <Cell {...props} />;
  if (entry.tool === "ask_user" && !entry.result?.is_error) {
    return !(isCurrent && plan.question) && <AskedQuestion entry={entry} />;
  }
  if (entry.result?.kind === "view") return <OpenedTable id={plan.plan_id} view={entry.result} />;
  if (entry.result?.kind === "table") return <MadeTable table={entry.result.attachment} />;
  if (entry.result?.kind === "papers") return <PaperSearch entry={entry} {...entry.result} />;
  return <OtherStep {...props} />;
}
