// The two ways to a first result: a bundled example, or a model to talk to.
import { useQuery } from "@tanstack/react-query";
import { Play, Plug } from "lucide-react";
import { Link, useLocation } from "wouter";
import { api, body, machine } from "@/api/client";
import { Button, Card } from "@/components";
import { useProviders } from "@/features/providers/data";
import { platform } from "@/platform";

export function useHasProvider() {
  const { data } = useProviders();
  return data && data.items.length > 0;
}

function useExamples() {
  const [, navigate] = useLocation();
  const { data } = useQuery({ queryKey: ["examples"], queryFn: () => body(api.GET("/api/v1/examples")) });
  async function run(name: string) {
    platform.allowNotifications();
    const { run_id } = await body(api.POST("/api/v1/examples/{name}/run", { params: { path: { name } } }));
    navigate(`/runs/${run_id}`);
  }
  return { examples: data?.items ?? [], run };
}

export function FirstSteps() {
  const { examples, run } = useExamples();
  const [first] = examples;
  return (
    <div className="first-steps">
      <Card>
        <div className="grow">
          <h3>See a whole study</h3>
          <p className="muted">Real data and a written contract. It needs no model and no key.</p>
        </div>
        <Button
          variant="primary"
          icon={Play}
          disabledBecause={!first && "The examples are loading."}
          onClick={() => first && run(first.name)}
        >
          Try the example
        </Button>
      </Card>
      <Card>
        <div className="grow">
          <h3>Study your own data</h3>
          <p className="muted">
            A model looks at it and writes the code. Use a hosted one, or one on {machine.get().host}.
          </p>
        </div>
        <Link href="/settings/providers" className="button plain">
          <Plug />
          Connect a model
        </Link>
      </Card>
    </div>
  );
}

export function Examples() {
  const { examples, run } = useExamples();
  return (
    <section className="suggestions" aria-label="Examples">
      <h3>Examples to run, with their own data</h3>
      {examples.map(({ name, objective }) => (
        <Button key={name} variant="quiet" icon={Play} onClick={() => run(name)}>
          <span className="truncate">{objective}</span>
        </Button>
      ))}
    </section>
  );
}
