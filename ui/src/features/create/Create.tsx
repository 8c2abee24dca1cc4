// The first page: a conversation's first message and its files, or a way to a first result.
import { CornerDownRight, History, X } from "lucide-react";
import { useRef, useState } from "react";
import { useLocation } from "wouter";
import { api, body } from "@/api/client";
import { Button, Page } from "@/components";
import { ApprovesItself, Composer, UsualBudget } from "@/features/conversation/Composer";
import { PickedStudies, StudyPicker } from "@/features/search/EarlierStudies";
import { StudyLink } from "@/features/studies/StudyLink";
import { Examples, FirstSteps, useHasProvider } from "./FirstSteps";
import { changeUnsent as change, NO_CHOICES, useUnsent } from "./unsent";
import "./create.css";

const SAMPLE_REQUESTS = [
  "Does the treatment change growth? Each culture was measured several times",
  "Predict body mass from the other measurements, with R² at least 0.75",
  "Fit a Langmuir isotherm to uptake against pressure, and give the parameters with their errors",
  "How many mice a group do I need to detect a 20% difference in weight?",
];

export function Create() {
  const [, navigate] = useLocation();
  const unsent = useUnsent();
  const { request, follows, context, approves_itself, allow_publishing } = unsent;
  const [picking, setPicking] = useState(false);
  const box = useRef<HTMLTextAreaElement>(null);
  const hasProvider = useHasProvider();
  const setContext = (context: string[]) => change({ context });

  async function begin(attachments: string[]) {
    const { plan_id } = await body(api.POST("/api/v1/plans", { body: { ...unsent, attachments } }));
    change(NO_CHOICES);
    navigate(`/plans/${plan_id}`);
  }

  const lead = (
    <>
      {follows && <Follows id={follows} onRemove={() => change({ follows: null })} />}
      <PickedStudies ids={context} onChange={setContext} />
    </>
  );

  return (
    <Page title="New conversation">
      <div className="scroll">
        <div className="create stack loose">
          <div className="stack tight">
            <h2>What do you want to find out?</h2>
            <p className="muted">
              The model looks, computes and answers. The runtime, not the model, grades each number.
            </p>
          </div>
          {hasProvider === false && <FirstSteps />}
          <div className="stack">
            <Composer
              draft="create"
              box={box}
              lead={lead}
              placeholder="Ask a question. Attach data or papers if it needs any"
              text={request}
              onChange={(request) => change({ request })}
              onSend={begin}
              obstacle={hasProvider === false && "Connect a model first."}
            >
              <Button variant="quiet" icon={History} onClick={() => setPicking(true)}>
                Use earlier studies
              </Button>
              <span className="push" />
              <ApprovesItself checked={approves_itself} onChange={(approves_itself) => change({ approves_itself })} />
            </Composer>
            <div className="row wrap small muted create-terms">
              <p>
                <UsualBudget />
              </p>
              <label className="row" title="Install an attached solver as a plugin once its adapter is validated">
                <input
                  type="checkbox"
                  checked={allow_publishing}
                  onChange={({ target }) => change({ allow_publishing: target.checked })}
                />
                Allow reusable plugin publishing
              </label>
            </div>
          </div>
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
        Follows up{" "}
        <strong>
          <StudyLink id={id} />
        </strong>
        , with its data and best approach
      </span>
      <Button variant="quiet" icon={X} label="Do not follow up" onClick={onRemove} />
    </div>
  );
}
