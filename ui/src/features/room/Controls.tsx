// What the user can do to a run, as buttons and as commands of the palette.
import { Ban, CirclePlus, CornerDownRight, Flag, Navigation, Package, Pause, Play, RotateCcw } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { api } from "@/api/client";
import { command, isTerminal, of } from "@/api/log";
import type { RunState } from "@/api/schema";
import { type Command, useCommands } from "@/app/commands";
import { Button, Confirm } from "@/components";
import { changeUnsent } from "@/features/create/unsent";
import { ExportDialog } from "@/features/export/ExportDialog";
import { BudgetDialog, SteerDialog } from "./dialogs";

export const obstacleTo = (run: Pick<RunState, "actions">, action: string) =>
  run.actions[action]?.enabled ? null : (run.actions[action]?.reason ?? "It is not possible now.");

export function Controls({ run }: { run: RunState }) {
  const id = run.run_id;
  const [, navigate] = useLocation();
  const [dialog, setDialog] = useState<string>();
  const close = () => setDialog(undefined);
  const send = (verb: "pause" | "resume" | "recover" | "cancel" | "finish") => () =>
    command(id, api.POST(`/api/v1/runs/{id}/${verb}`, of(id)));
  const define = (action: string, title: string, icon: Command["icon"], act?: () => unknown): Command => ({
    id: action,
    title,
    icon,
    disabledBecause: obstacleTo(run, action),
    run: act ?? (() => setDialog(action)),
  });

  const commands = {
    steer: define("steer", "Steer", Navigation),
    pause: define("pause", "Pause", Pause, send("pause")),
    resume: define("resume", "Resume", Play, send("resume")),
    recover: define("recover", "Recover", RotateCcw, send("recover")),
    finish: define("finish", "Finish now", Flag),
    addBudget: define("add_budget", "Add budget", CirclePlus),
    cancel: define("cancel", "Cancel study", Ban),
    export: { ...define("export", "Export", Package), disabledBecause: obstacleTo(run, "follow_up") },
    followUp: define("follow_up", "Follow up", CornerDownRight, () => {
      changeUnsent({ follows: id });
      navigate("/");
    }),
  };
  useCommands("controls", Object.values(commands));

  const stopped = run.status === "PAUSED" || run.status === "BUDGET_EXHAUSTED";
  const toggle = run.status === "INTERRUPTED" ? commands.recover : stopped ? commands.resume : commands.pause;
  const shown = isTerminal(run.status)
    ? [commands.export, commands.followUp]
    : [commands.steer, toggle, commands.finish, commands.cancel];

  return (
    <>
      {shown.map((it, slot) => (
        <Button
          key={slot}
          icon={it.icon}
          label={it === commands.cancel ? it.title : undefined}
          variant={it === toggle && it !== commands.pause && !it.disabledBecause ? "primary" : "plain"}
          disabledBecause={it.disabledBecause}
          onClick={it.run}
        >
          {it !== commands.cancel && it.title}
        </Button>
      ))}
      {dialog === "export" && <ExportDialog id={id} onClose={close} />}
      {dialog === "steer" && <SteerDialog id={id} onClose={close} />}
      {dialog === "add_budget" && <BudgetDialog id={id} standing={run} onClose={close} />}
      {dialog === "finish" && (
        <Confirm
          title="Finish with the best so far?"
          action="Run the final test"
          onConfirm={send("finish")}
          onClose={close}
        >
          The search stops, and its best candidate gets the one final test. That verdict stands.
        </Confirm>
      )}
      {dialog === "cancel" && (
        <Confirm title="Cancel this study?" action="Cancel the study" danger onConfirm={send("cancel")} onClose={close}>
          Its jobs are stopped and it gets no verdict. A cancelled study cannot be resumed, but its log and files are
          kept.
        </Confirm>
      )}
    </>
  );
}
