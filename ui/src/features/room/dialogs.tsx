// The controls that need some words or numbers from the user.
import { useState } from "react";
import { api } from "@/api/client";
import { command, kindOf, of, type Standing } from "@/api/log";
import { Dialog, Field, Form, reportProblem, Submit, toast } from "@/components";
import { amountsIn, BUDGET_ITEMS, useBudget } from "@/features/studies/budget";
import { useDraft } from "@/lib/hooks";

export function SteerDialog({ id, onClose }: { id: string; onClose: () => void }) {
  const [text, setText] = useDraft(`guidance:${id}`);
  async function steer() {
    await command(id, api.POST("/api/v1/runs/{id}/steer", { ...of(id), body: { text } }));
    setText("");
    toast("The model will see this from its next step on.");
  }
  return (
    <Dialog title="Steer the search" onClose={onClose}>
      <Form label="Steer" onSubmit={steer} onDone={onClose}>
        <Field label="Guidance" hint="Running work goes on, and the contract stays as it is.">
          <textarea
            rows={4}
            placeholder="For example: try a log transform of the frequency"
            value={text}
            onChange={(event) => setText(event.target.value)}
          />
        </Field>
        <div className="buttons">
          <Submit disabledBecause={!text.trim() && "Write the guidance first."}>Send guidance</Submit>
        </div>
      </Form>
    </Dialog>
  );
}

export function BudgetDialog({ id, standing, onClose }: { id: string; standing: Standing; onClose: () => void }) {
  const exhausted = standing.status === "BUDGET_EXHAUSTED";
  const budget = useBudget(standing);
  // If a reply is lost and the form is sent again, the runtime knows it for the same increase.
  const [request_id] = useState(() => crypto.randomUUID());
  async function add(form: FormData) {
    const request = { params: { path: { id }, query: { request_id } }, body: amountsIn(form) };
    const state = await command(id, api.POST(`/api/v1/${kindOf(id)}/{id}/budget`, request));
    if (!exhausted || !state.actions.resume?.enabled) return;
    // The budget is added whatever comes of this, so the form must not stay to be sent again.
    await command(id, api.POST(`/api/v1/${kindOf(id)}/{id}/resume`, of(id))).catch(reportProblem);
  }
  return (
    <Dialog title="Add to the budget" onClose={onClose}>
      <Form label="Add budget" onSubmit={add} onDone={onClose}>
        {exhausted && <p className="muted verbatim">{standing.current_terminal_failure?.message}</p>}
        <div className="fields budget-fields">
          {BUDGET_ITEMS.map(({ key, field, step, format }) => {
            const { limit = 0, used = 0 } = budget[key] ?? {};
            return (
              <Field key={key} label={field} hint={`${format(Math.max(0, limit - used))} left`}>
                <input
                  name={key}
                  type="number"
                  min={0}
                  step={step}
                  placeholder="+ 0"
                  data-focus={standing.current_terminal_failure?.hint.includes(key)}
                />
              </Field>
            );
          })}
        </div>
        <div className="buttons">
          <Submit>{exhausted ? "Add and resume" : "Add"}</Submit>
        </div>
      </Form>
    </Dialog>
  );
}
