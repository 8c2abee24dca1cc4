// Saving a run that has ended as an RO-Crate.
import { useState } from "react";
import { Button, Dialog, Form, Submit, Toggle } from "@/components";
import { save } from "@/features/room/save";

export function ExportDialog({ id, onClose }: { id: string; onClose: () => void }) {
  const [inputs, setInputs] = useState(true);
  return (
    <Dialog title="Export this study" onClose={onClose}>
      <Form label="Export" onSubmit={() => save(`/runs/${id}/export?inputs=${inputs}`, `${id}.zip`).then(onClose)}>
        <p className="muted">
          One RO-Crate with the contract, code, environment, artifacts, events, report and a notebook. Anyone can check
          it, and run it again with no model.
        </p>
        <Toggle
          label="Include the input data"
          hint="Without them, a reader needs a copy to reproduce the study. Figures and predictors can still show values."
          checked={inputs}
          onChange={setInputs}
        />
        <div className="buttons">
          <Button onClick={onClose}>Not now</Button>
          <Submit>Save the crate</Submit>
        </div>
      </Form>
    </Dialog>
  );
}
