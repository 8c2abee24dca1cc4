// The first page: one request and its files, or a way to a first result.
import { ArrowRight, CornerDownRight, History, X } from "lucide-react";
import { useRef, useState } from "react";
import { useLocation } from "wouter";
import { api, body } from "@/api/client";
import { useRun } from "@/api/log";
import { Button, Form, Page, Submit } from "@/components";
import { Attachments } from "@/features/attachments/Attachments";
import { PickedStudies, StudyPicker } from "@/features/search/EarlierStudies";
import { Examples, FirstSteps, useHasProvider } from "./FirstSteps";
import { BLANK, useUnsent } from "./unsent";
import "./create.css";

const SAMPLE_REQUESTS = [
  "Predict body mass from the other measurements, with R² at least 0.75",
  "Fit a Langmuir isotherm to uptake against pressure, and give the parameters with their errors",
  "Does the treatment change growth? Each culture was measured several times",
  "Forecast the concentration twelve months ahead",
];

export function Create() {
  const [, navigate] = useLocation();
  const [unsent, change] = useUnsent();
  const { request, attachments, follows, context, allow_publishing } = unsent;
  const [blocked, setBlocked] = useState<string | null>(null);
  const [picking, setPicking] = useState(false);
  const box = useRef<HTMLTextAreaElement>(null);
  const hasProvider = useHasProvider();
  const setContext = (context: string[]) => change({ context });

  async function plan() {
    const { plan_id } = await body(api.POST("/api/v1/plans", { body: unsent }));
    change(BLANK);
    navigate(`/plans/${plan_id}`);
  }

  const obstacle =
    (hasProvider === false && "Connect a model first. It drafts the contract.") ||
    (!request.trim() && "Say what you want to find out.") ||
    blocked;

  return (
    <Page title="New study">
      <div className="scroll">
        <div className="create stack loose">
          <div className="stack tight">
            <h2>What do you want to find out?</h2>
            <p className="muted">
              You approve a contract before any work starts. The runtime, not the model, judges the result.
            </p>
          </div>
          {hasProvider === false && <FirstSteps />}
          <Form label="New study" onSubmit={plan} className="composer stack">
            {follows && <Follows id={follows} onRemove={() => change({ follows: null })} />}
            <PickedStudies ids={context} onChange={setContext} />
            <textarea
              ref={box}
              aria-label="Request"
              placeholder="Describe the goal, and how good the result must be"
              rows={3}
              // biome-ignore lint/a11y/noAutofocus: the page exists to be typed in.
              autoFocus
              value={request}
              onChange={(event) => change({ request: event.target.value })}
              onKeyDown={(event) => event.key === "Escape" && event.currentTarget.blur()}
            />
            <Attachments ids={attachments} onChange={(ids) => change({ attachments: ids })} onBlocked={setBlocked} />
            <div className="buttons">
              <label
                className="row grow small muted"
                title="Install an attached solver as a plugin once its adapter is validated"
              >
                <input
                  type="checkbox"
                  checked={allow_publishing}
                  onChange={({ target }) => change({ allow_publishing: target.checked })}
                />
                Allow reusable plugin publishing
              </label>
              <Button variant="quiet" icon={History} onClick={() => setPicking(true)}>
                Use earlier studies
              </Button>
              <Submit icon={ArrowRight} disabledBecause={obstacle}>
                Plan study
              </Submit>
            </div>
          </Form>
          {picking && <StudyPicker ids={context} onChange={setContext} onClose={() => setPicking(false)} />}
          {!request && !follows && (
            <section className="suggestions" aria-label="Sample requests">
              <h3>Sample requests</h3>
              {SAMPLE_REQUESTS.map((sample) => (
                <button
                  key={sample}
                  type="button"
                  onClick={() => {
                    change({ request: sample });
                    box.current?.focus();
                  }}
                >
                  <CornerDownRight />
                  <span className="truncate">{sample}</span>
                </button>
              ))}
            </section>
          )}
          {hasProvider && !request && !follows && <Examples />}
        </div>
      </div>
    </Page>
  );
}

function Follows({ id, onRemove }: { id: string; onRemove: () => void }) {
  return (
    <div className="row follows">
      <CornerDownRight />
      <span className="grow truncate">
        Follows up <strong>{useRun(id).data?.objective ?? id}</strong>, with its data and best approach
      </span>
      <Button variant="quiet" icon={X} label="Do not follow up" onClick={onRemove} />
    </div>
  );
}
