// A question that a conversation or a run waits on, with the means to answer it.
import { api } from "@/api/client";
import { command, kindOf, of } from "@/api/log";
import type { Question } from "@/api/schema";
import { Button, Form, Submit } from "@/components";
import { AllCells } from "@/features/attachments/RawGrid";
import { useDraft } from "@/lib/hooks";
import Code from "@/viewers/Code";
import { Text } from "@/viewers/Text";
import "./room.css";

interface QuestionProps {
  log: string;
  question: Question;
}

export function QuestionCard(props: QuestionProps) {
  const Reply = replyTo(props.question);
  return (
    <section className="question stack" aria-label="Awaiting input">
      <div className="stack tight">
        <h2>AWAITING INPUT</h2>
        <p className="verbatim">{props.question.text}</p>
      </div>
      <Reply key={props.question.id} {...props} />
    </section>
  );
}

function replyTo({ call, table, packages, is_for_literature }: QuestionProps["question"]) {
  if (is_for_literature) return Literature;
  if (call) return Call;
  if (table) return ScriptedTable;
  return packages.length > 0 ? Packages : Words;
}

function Call({ log, question }: QuestionProps) {
  const decide = (approve: boolean, always: boolean) => () =>
    command(
      log,
      api.POST("/api/v1/plans/{id}/answer", { ...of(log), body: { question: question.id, approve, always } }),
    );
  return (
    <>
      <Text text={question.call?.arguments ?? ""} label="the arguments" />
      <div className="row wrap">
        <p className="grow small muted">These arguments are all that it would be sent.</p>
        <Button onClick={decide(false, false)}>Refuse</Button>
        <Button onClick={decide(true, true)}>Always allow this tool</Button>
        <Button variant="primary" onClick={decide(true, false)}>
          Allow once
        </Button>
      </div>
    </>
  );
}

function Literature({ log, question }: QuestionProps) {
  const decide = (approve: boolean) => () =>
    command(log, api.POST("/api/v1/plans/{id}/answer", { ...of(log), body: { question: question.id, approve } }));
  return (
    <div className="row wrap">
      <p className="grow small muted">Each request is shown here. Settings → Papers can allow them for good.</p>
      <Button onClick={decide(false)}>Refuse</Button>
      <Button variant="primary" onClick={decide(true)}>
        Allow in this conversation
      </Button>
    </div>
  );
}

function ScriptedTable({ log, question }: QuestionProps) {
  const [text, setText] = useDraft(`answer:${log}:${question.id}`);
  async function decide(approve: boolean) {
    const body = { question: question.id, approve, text: text.trim() || undefined };
    await command(log, api.POST("/api/v1/plans/{id}/answer", { ...of(log), body }));
    setText("");
  }
  return (
    <>
      {question.table && <AllCells id={question.table.id} label="The script's table" />}
      <details>
        <summary className="small muted">The script</summary>
        <Code source={question.table?.script?.code ?? ""} />
      </details>
      <div className="row">
        <input
          className="grow"
          aria-label="What is wrong with it"
          placeholder="What is wrong with it, if anything"
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
        <Button onClick={() => decide(false)}>Turn it down</Button>
        <Button variant="primary" onClick={() => decide(true)}>
          Use this table
        </Button>
      </div>
    </>
  );
}

function Packages({ log, question }: QuestionProps) {
  const decide = (approve: boolean) => () =>
    command(
      log,
      api.POST(`/api/v1/${kindOf(log)}/{id}/answer`, { ...of(log), body: { question: question.id, approve } }),
    );
  return (
    <div className="row">
      <p className="grow small muted verbatim">
        <code>{question.packages.join(", ")}</code> would be installed from wheels only, and locked for this{" "}
        {kindOf(log) === "runs" ? "run" : "conversation"}.
      </p>
      <Button onClick={decide(false)}>Refuse</Button>
      <Button variant="primary" onClick={decide(true)}>
        Approve packages
      </Button>
    </div>
  );
}

function Words({ log, question }: QuestionProps) {
  const [text, setText] = useDraft(`answer:${log}:${question.id}`);
  async function answer(text?: string) {
    await command(log, api.POST("/api/v1/plans/{id}/answer", { ...of(log), body: { question: question.id, text } }));
    setText("");
  }
  return (
    <Form label="Answer the question" onSubmit={() => answer(text)}>
      <textarea
        aria-label="Your answer"
        placeholder="Your answer"
        rows={2}
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
      <div className="buttons">
        <Button onClick={() => answer()}>Continue with reasonable defaults</Button>
        <Submit disabledBecause={!text.trim() && "Write an answer first."}>Send answer</Submit>
      </div>
    </Form>
  );
}
