// Report: the run's report to read, and to save as one file.
import { BookOpen } from "lucide-react";
import { isTerminal, useArtifacts } from "@/api/log";
import { Empty, Loaded } from "@/components";
import { SavePredictor } from "@/features/predictor/SavePredictor";
import type { PaneProps } from "@/features/room/RunRoom";
import { SaveReport } from "@/features/room/SaveReport";
import { Preview } from "./Preview";

export default function Report({ id, base, run }: PaneProps) {
  return (
    <Loaded query={useArtifacts(id)}>
      {(all) => {
        // A job can leave a file of the same name, but only the runtime makes one of this type.
        const report = all.findLast((it) => it.name === "report.md" && it.type === "report");
        if (!report) {
          return isTerminal(run.status) ? (
            <Empty icon={BookOpen} title="This study has no report" />
          ) : (
            <Empty icon={BookOpen} title="No report yet">
              It is written when the study ends, whether or not the criteria are met.
            </Empty>
          );
        }
        return (
          <>
            <div className="toolbar">
              <p className="grow truncate small muted report-hint">
                Choose a number to trace it to its evaluator record, code and input.
              </p>
              <SavePredictor id={id} />
              <SaveReport id={id} />
            </div>
            <div className="scroll">
              <div className="column">
                <Preview id={id} base={base} artifact={report} all={all} />
              </div>
            </div>
          </>
        );
      }}
    </Loaded>
  );
}
