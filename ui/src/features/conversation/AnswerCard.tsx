// An answer: its text with each number graded, its figures, what it leaves open, and the report to save.
import { CircleCheck, CircleX, Download } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { AnswerFile, ConversationAnswer, ConversationEntry, Finding, Grade, PlanState } from "@/api/schema";
import { Bullets, Button, CopyButton, Notice, reportProblem } from "@/components";
import { Picture } from "@/features/artifacts/Preview";
import { CheckingRequests, References } from "@/features/papers/found";
import { SaveReport } from "@/features/room/SaveReport";
import { save } from "@/features/room/save";
import Markdown, { type Target } from "@/viewers/Markdown";
import { isTool } from "./entries";
import { FindingDialog } from "./FindingDialog";
import { GRADES, GradeBadge } from "./grades";

interface AnswerProps {
  plan: PlanState;
  entries: ConversationEntry[];
  answer: ConversationAnswer;
  entryId: string;
}

export function AnswerCard({ plan, entries, answer, entryId }: AnswerProps) {
  const [traced, setTraced] = useState<Finding>();
  const { findings, files, parts, caveats, references = [] } = answer;

  function resolve(address: string): Target | undefined {
    const [, kind, index] = /^#(finding|file)-(\d+)$/.exec(address) ?? [];
    const [finding, file] = [findings[Number(index)], files[Number(index)]];
    if (kind === "finding" && finding) {
      return { link: () => <GradedNumber finding={finding} onClick={() => setTraced(finding)} /> };
    }
    if (kind !== "file" || !file) return;
    const artifact = { id: file.artifact, name: file.name };
    return {
      link: (words) => <FileLink file={file}>{words}</FileLink>,
      image: () => (
        <span className="answer-figure">
          <Picture id={file.log} artifact={artifact} description={file.caption || file.name} />
          <Button icon={Download} label={`Save ${file.name}`} onClick={() => saveFile(file)} />
        </span>
      ),
    };
  }

  return (
    <section className="answer stack" aria-label="Answer" data-read-from-top>
      <Markdown text={answer.linked_text} resolve={resolve} />
      {(parts.length > 1 || parts.some(({ answered }) => !answered)) && (
        <ul className="stack tight parts" aria-label="Parts of the request">
          {parts.map(({ asked, answered }, index) => (
            <li key={index} className="row">
              {answered ? (
                <CircleCheck role="img" aria-label="Answered" className="toned tone-good" />
              ) : (
                <CircleX className="toned tone-bad" />
              )}
              <span className="verbatim">
                {!answered && <strong>Not answered: </strong>}
                {asked}
              </span>
            </li>
          ))}
        </ul>
      )}
      {references.length > 0 && <References id={plan.plan_id} entry={entryId} references={references} />}
      <CheckingRequests lookups={entries.filter(isTool).find(({ id }) => id === entryId)?.lookups} />
      {caveats.length > 0 && (
        <Notice tone="warn" title="Caveats from the runtime">
          <Bullets sentences={caveats} />
        </Notice>
      )}
      <div className="row wrap">
        {(Object.keys(GRADES) as Grade[]).map((grade) => {
          const count = findings.filter((finding) => finding.grade === grade).length;
          return count > 0 && <GradeBadge key={grade} grade={grade} count={count} />;
        })}
        {findings.length > 0 && <span className="small muted">Choose a number to trace it.</span>}
        <span className="push" />
        <CopyButton text={answer.text} label="Copy the answer" />
      </div>
      <SaveReport id={plan.plan_id} entry={entryId} />
      {traced && <FindingDialog plan={plan} entries={entries} finding={traced} onClose={() => setTraced(undefined)} />}
    </section>
  );
}

function GradedNumber({ finding: { shown, grade }, onClick }: { finding: Finding; onClick: () => void }) {
  const { label, tone, icon: Icon } = GRADES[grade];
  return (
    <button
      type="button"
      className={`finding tone-${tone}`}
      aria-label={`${shown}, ${grade}`}
      aria-haspopup="dialog"
      title={label}
      onClick={onClick}
    >
      {shown}
      <Icon />
    </button>
  );
}

const saveFile = ({ log, artifact, name }: AnswerFile) => save(`/runs/${log}/artifacts/${artifact}/content`, name);

function FileLink({ file, children }: { file: AnswerFile; children: ReactNode }) {
  return (
    <button
      type="button"
      className="link"
      title={`Save ${file.name}`}
      onClick={() => saveFile(file).catch(reportProblem)}
    >
      {children}
    </button>
  );
}
