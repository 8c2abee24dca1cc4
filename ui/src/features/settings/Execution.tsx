// Settings → Execution: where jobs run, and what they may use.
import { useQuery } from "@tanstack/react-query";
import { FlaskConical } from "lucide-react";
import { useRef, useState } from "react";
import { flushSync } from "react-dom";
import { api, body, queries } from "@/api/client";
import type { ExecutorName, ExecutorTest, Execution as Settings } from "@/api/schema";
import { Bullets, Button, Card, Failed, Field, Form, Loaded, Notice, Section, Submit, toast } from "@/components";
import { useResultOfForm } from "@/lib/hooks";
import { CountField, LinesField, readFields, TextField } from "./executionFields";
import { readSlurm, SlurmFields } from "./Slurm";

const queryKey = ["settings", "execution"];

function read(form: FormData): Settings {
  const { text, count, lines } = readFields(form);
  return {
    executor: text("executor") as ExecutorName,
    parallel_runs: count("runs"),
    parallel_jobs: count("parallel"),
    silence_timeout_seconds: count("silence"),
    python_environment: text("python"),
    read_only_paths: lines("paths"),
    variables: lines("variables"),
    slurm: readSlurm(form),
  };
}

export default function Execution() {
  const query = useQuery({ queryKey, queryFn: () => body(api.GET("/api/v1/settings/execution")) });
  return <Loaded query={query}>{(settings) => <ExecutionForm settings={settings} />}</Loaded>;
}

function ExecutionForm({ settings }: { settings: Settings }) {
  const [executor, setExecutor] = useState(settings.executor);
  const [test, setTest, onEdit] = useResultOfForm<ExecutorTest | "running">();
  const [slurmIsWrong, setSlurmIsWrong] = useState(false);
  const missing = useQuery({
    queryKey: ["settings", "missing paths"],
    queryFn: () => body(api.GET("/api/v1/settings/execution/missing-paths")),
  });
  const gpu = useRef<HTMLInputElement>(null);
  const onSlurm = executor === "slurm";

  async function save(form: FormData) {
    queries.setQueryData(queryKey, await body(api.PUT("/api/v1/settings/execution", { body: read(form) })));
    await missing.refetch();
    toast("The execution settings are saved.");
  }
  async function runTest() {
    if (!gpu.current?.form?.reportValidity()) return;
    const trial = { settings: read(new FormData(gpu.current.form)), gpu: gpu.current.checked };
    setTest("running");
    let result: ExecutorTest | undefined;
    try {
      result = await body(api.POST("/api/v1/settings/execution/test", { body: trial }));
    } finally {
      setTest(result);
    }
  }

  return (
    <Form label="Execution" onSubmit={save} onChange={onEdit} className="stack loose">
      <Section
        title="Execution"
        description="Each job runs in a sandbox with no network, within its contract's time and memory."
      >
        <Card>
          <div className="fields">
            <Field label="Run jobs" hint="A study stays where it began.">
              <select
                name="executor"
                value={executor}
                onChange={({ target }) => setExecutor(target.value as ExecutorName)}
              >
                <option value="local">On this machine</option>
                <option value="slurm">Through Slurm</option>
              </select>
            </Field>
            <CountField
              name="runs"
              label="Studies at a time"
              hint="Further ones wait in a queue."
              placeholder="8"
              value={settings.parallel_runs}
            />
            <CountField
              name="parallel"
              label="Jobs at a time"
              hint={onSlurm ? "For each study." : "Left empty, as many as the cores and the memory allow."}
              placeholder={onSlurm ? "8" : "Automatic"}
              value={settings.parallel_jobs}
            />
            <CountField
              name="silence"
              label="Silence timeout (seconds)"
              hint="Ends a job that prints nothing for this long. Left empty, a quiet job is only marked."
              placeholder="Never"
              value={settings.silence_timeout_seconds}
            />
          </div>
        </Card>
      </Section>
      {/* Hidden and not removed, so that saving keeps what it holds. A browser explains only a field that is in view. */}
      <div hidden={!onSlurm && !slurmIsWrong} onInvalid={() => flushSync(() => setSlurmIsWrong(true))}>
        <SlurmFields settings={settings.slurm ?? {}} />
      </div>
      <Section title="Your own software" description="Jobs can read what you name here, and change none of it.">
        <Card>
          <TextField
            name="python"
            label="Python environment"
            hint="The folder of a virtual or conda environment. Each study records what it holds."
            placeholder="A locked one that the runtime builds"
            value={settings.python_environment}
          />
          <div className="fields">
            <LinesField
              name="paths"
              label="Read-only paths"
              hint="One a line, such as a solver and its libraries."
              placeholder="/opt/solver"
              value={settings.read_only_paths}
            />
            <LinesField
              name="variables"
              label="Variables"
              hint="One a line: NAME=VALUE, or a NAME that has its value where the job runs."
              placeholder="LD_LIBRARY_PATH"
              value={settings.variables}
            />
          </div>
          {missing.data?.paths.map((path) => (
            <Notice
              key={path}
              tone="warn"
              role="status"
              title={`${path} is saved, but does not exist on this machine.`}
            />
          ))}
        </Card>
      </Section>
      <div className="buttons">
        <label className="row">
          <input ref={gpu} type="checkbox" />
          Test with a GPU
        </label>
        <Button icon={FlaskConical} onClick={runTest}>
          {onSlurm ? "Test on a compute node" : "Test the sandbox"}
        </Button>
        <Submit>Save</Submit>
      </div>
      {test && <TestResult key={typeof test} test={test} onSlurm={onSlurm} />}
    </Form>
  );
}

const bringIntoView = (element: HTMLElement | null) => void element?.scrollIntoView({ block: "nearest" });

function TestResult({ test, onSlurm }: { test: ExecutorTest | "running"; onSlurm: boolean }) {
  return (
    <div ref={bringIntoView}>
      {test === "running" ? (
        <Notice tone="neutral" role="status" title="Running a trial job.">
          {onSlurm && "It may wait in the queue for up to two minutes."}
        </Notice>
      ) : test.failure ? (
        <Failed error={test.failure} />
      ) : (
        <Notice tone="good" role="status" title="It works.">
          <Bullets sentences={test.findings} />
        </Notice>
      )}
    </div>
  );
}
