// Runs Test connection, follows its stages as they come, and cancels it.
import { createParser } from "eventsource-parser";
import { useEffect, useState } from "react";
import { api, body } from "@/api/client";
import { UNREACHABLE } from "@/api/problem";
import type { ConnectionTest, ProviderDraft } from "@/api/schema";
import { Button, reportProblem } from "@/components";
import type { ButtonProps } from "@/components/Button";

export const isUnderWay = (test: ConnectionTest) => test.stages.some(({ status }) => status === "running");

async function follow(draft: ProviderDraft, signal: AbortSignal, show: (test: ConnectionTest) => void) {
  const request = { body: draft, parseAs: "stream", signal } as const;
  const stream = await body(api.POST("/api/v1/provider-setup/test-stream", request));
  const reader = stream?.pipeThrough(new TextDecoderStream()).getReader();
  let latest: ConnectionTest | undefined;
  const parser = createParser({
    onEvent({ data }) {
      latest = JSON.parse(data) as ConnectionTest;
      show(latest);
    },
  });
  while (!latest || isUnderWay(latest)) {
    const chunk = await reader?.read().catch(() => undefined);
    signal.throwIfAborted();
    if (chunk?.value === undefined) throw UNREACHABLE;
    parser.feed(chunk.value);
  }
}

/** Results hold only for the `subject` that was tested. When that changes, or the page goes, the tests end. */
export function useConnectionTests(subject: unknown) {
  const [run, setRun] = useState<{ subject: unknown; stop: AbortController; tests: ConnectionTest[]; ended?: true }>();
  const current = run?.subject === subject ? run : undefined;
  const stop = current?.stop;
  useEffect(() => () => stop?.abort(), [stop]);

  async function start(drafts: ProviderDraft[], tested = subject) {
    const stop = new AbortController();
    const tests: ConnectionTest[] = [];
    const show = (ended?: true) => stop.signal.aborted || setRun({ subject: tested, stop, tests: [...tests], ended });
    show();
    try {
      for (const [position, draft] of drafts.entries()) {
        await follow(draft, stop.signal, (test) => {
          tests[position] = test;
          show();
        });
      }
      show(true);
    } catch (error) {
      if (stop.signal.aborted) return;
      setRun(undefined);
      reportProblem(error);
    }
  }

  return {
    tests: current?.tests ?? [],
    isRunning: current !== undefined && !current.ended,
    start: (drafts: ProviderDraft[], tested?: unknown) => void start(drafts, tested),
    clear: () => setRun(undefined),
  };
}

type TestButtonProps = ButtonProps & { testing: ReturnType<typeof useConnectionTests>; drafts: ProviderDraft[] };

export function TestButton({ testing, drafts, ...props }: TestButtonProps) {
  if (testing.isRunning) return <Button onClick={testing.clear}>Stop test</Button>;
  return <Button {...props} onClick={() => testing.start(drafts)} />;
}
