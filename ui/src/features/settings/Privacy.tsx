// Settings → Privacy: all that a model is sent, as the runtime lists it, and what can be withheld.
import { useMutation, useQuery } from "@tanstack/react-query";
import { api, body, machine, queries } from "@/api/client";
import type { Privacy as Choices, Disclosure } from "@/api/schema";
import { Bullets, Card, Facts, Loaded, reportProblem, Section, Toggle } from "@/components";

const queryKey = ["settings", "privacy"];

export default function Privacy() {
  const query = useQuery({ queryKey, queryFn: () => body(api.GET("/api/v1/settings/privacy/sent")) });
  // One at a time, each on top of the last, so that two quick changes cannot undo each other.
  const { mutate: change } = useMutation({
    scope: { id: "privacy" },
    mutationFn: async (change: Partial<Choices>) => {
      const stored = await body(api.GET("/api/v1/settings/privacy"));
      return body(api.PUT("/api/v1/settings/privacy", { body: { ...stored, ...change } }));
    },
    onSuccess: () => queries.invalidateQueries({ queryKey }),
    onError: reportProblem,
  });
  return (
    <Loaded query={query}>
      {({ items }) => (
        <>
          <Section
            title="Privacy"
            description={`Nothing leaves ${machine.get().host} but calls to your provider, your connectors and the literature services that you allow, and downloads of software. A change applies from the next prompt, in running studies and benchmarks too.`}
          >
            <Card flush>
              <div className="rows">
                {items.map(
                  (it) =>
                    it.setting && (
                      <Toggle
                        key={it.class}
                        label={`Share ${it.title.toLowerCase()}`}
                        hint={inWords(it)}
                        checked={it.sent}
                        onChange={(isOn) => change({ [String(it.setting)]: isOn })}
                      />
                    ),
                )}
              </div>
            </Card>
          </Section>
          <Section
            title="What is always sent"
            description="A study's Model calls pane shows each prompt exactly as it was sent."
          >
            <Card>
              <Facts
                facts={{
                  ...Object.fromEntries(
                    items
                      .filter((it) => !it.setting)
                      .map((it) => [it.title, <Bullets key={it.class} sentences={it.items} />]),
                  ),
                  "Never sent": "Your keys. A search also gets no validation or test row, and no test score.",
                }}
              />
            </Card>
          </Section>
        </>
      )}
    </Loaded>
  );
}

function inWords({ items, limit }: Disclosure) {
  return (
    <>
      {items.join(" ")} {limit && <strong>{limit}</strong>}
    </>
  );
}
