// Saving a run that has ended as an RO-Crate.
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, body } from "@/api/client";
import { Bullets, Button, Dialog, Failed, Form, Loading, Notice, Submit, Toggle } from "@/components";
import { save } from "@/features/room/save";

const MOST_NAMED = 8;

export function ExportDialog({ id, onClose }: { id: string; onClose: () => void }) {
  const [inputs, setInputs] = useState(true);
  return (
    <Dialog title="Export this study" onClose={onClose}>
      <Form label="Export" onSubmit={() => save(`/runs/${id}/export?inputs=${inputs}`, `${id}.zip`)} onDone={onClose}>
        <p className="muted">
          One RO-Crate with the contract, code, environment, artifacts, events, report and a notebook. Anyone can check
          it, and run it again with no model.
        </p>
        <Toggle
          label="Include the input data"
          hint="Without them it holds only the contract, the winning code and the scores, and a reader needs a copy of the data to reproduce it."
          checked={inputs}
          onChange={setInputs}
        />
        <PersonalPaths id={id} inputs={inputs} />
        <div className="buttons">
          <Button onClick={onClose}>Not now</Button>
          <Submit>Save the crate</Submit>
        </div>
      </Form>
    </Dialog>
  );
}

function PersonalPaths({ id, inputs }: { id: string; inputs: boolean }) {
  const { data, error } = useQuery({
    queryKey: ["export", id, inputs],
    queryFn: () => body(api.GET("/api/v1/runs/{id}/export/preview", { params: { path: { id }, query: { inputs } } })),
  });
  if (!data) return error ? <Failed error={error} /> : <Loading />;
  const files = data.files_with_personal_paths;
  const more = files.length > MOST_NAMED ? [`and ${files.length - MOST_NAMED} more`] : [];
  return (
    files.length > 0 && (
      <Notice tone="warn" title="These files name a path of this machine" role="status">
        <Bullets sentences={[...files.slice(0, MOST_NAMED), ...more]} />
        <p>They stay unchanged, so that the study can be reproduced.</p>
      </Notice>
    )
  );
}
