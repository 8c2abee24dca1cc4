// Stops one job or all. It asks first where that is the end of the study.
import { CircleStop } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { command, of } from "@/api/log";
import type { RunState } from "@/api/schema";
import { Button, Confirm } from "@/components";

interface StopButtonProps {
  id: string;
  /** Left out in a conversation. */
  run?: RunState;
  /** Left out, all. */
  job?: string;
  disabledBecause: string | false;
}

export function StopButton({ id, run, job, disabledBecause }: StopButtonProps) {
  const [asking, setAsking] = useState(false);
  const stop = () => command(id, api.POST("/api/v1/runs/{id}/stop-jobs", { ...of(id), body: { job } }));
  return (
    <>
      <Button
        variant={job ? "plain" : "quiet"}
        icon={CircleStop}
        disabledBecause={disabledBecause}
        onClick={run?.contract.steps?.length ? () => setAsking(true) : stop}
      >
        {job ? "Stop" : "Stop all"}
      </Button>
      {asking && (
        <Confirm
          title="Stop the step, and end the study?"
          action="Stop the step"
          danger
          onConfirm={stop}
          onClose={() => setAsking(false)}
        >
          Written steps cannot go on without one of them. The study ends with no verdict, and cannot be resumed. Pause
          lets the step finish, and starts no other.
        </Confirm>
      )}
    </>
  );
}
