// Settings → Execution: how jobs share this machine.
import { useQuery } from "@tanstack/react-query";
import { api, body, queries } from "@/api/client";
import { Card, Field, Form, Loaded, Section, Submit, toast } from "@/components";

const queryKey = ["settings", "execution"];

export default function Execution() {
  const query = useQuery({ queryKey, queryFn: () => body(api.GET("/api/v1/settings/execution")) });
  async function save(form: FormData) {
    const number = (name: string) => (form.get(name) ? Number(form.get(name)) : null);
    const settings = {
      ...query.data,
      parallel_runs: number("runs"),
      parallel_jobs: number("parallel"),
      silence_timeout_seconds: number("silence"),
    };
    queries.setQueryData(queryKey, await body(api.PUT("/api/v1/settings/execution", { body: settings })));
    toast("The execution settings are saved.");
  }
  return (
    <Section
      title="Execution"
      description="Each job runs in a sandbox with no network, within its contract's time and memory."
    >
      <Loaded query={query}>
        {(settings) => (
          <Card>
            <Form label="Execution" onSubmit={save}>
              <div className="fields">
                <Field label="Studies at a time" hint="Further ones wait in a queue.">
                  <input
                    name="runs"
                    type="number"
                    min={1}
                    placeholder="8"
                    defaultValue={settings.parallel_runs ?? ""}
                  />
                </Field>
                <Field label="Jobs at a time" hint="Left empty, as many as the cores and the memory allow.">
                  <input
                    name="parallel"
                    type="number"
                    min={1}
                    placeholder="Automatic"
                    defaultValue={settings.parallel_jobs ?? ""}
                  />
                </Field>
                <Field
                  label="Silence timeout (seconds)"
                  hint="Ends a job that prints nothing for this long. Left empty, a quiet job is only marked."
                >
                  <input
                    name="silence"
                    type="number"
                    min={1}
                    placeholder="Never"
                    defaultValue={settings.silence_timeout_seconds ?? ""}
                  />
                </Field>
              </div>
              <div className="buttons">
                <Submit>Save</Submit>
              </div>
            </Form>
          </Card>
        )}
      </Loaded>
    </Section>
  );
}
