// Applies a finished run's predictor to the tables that the user drops.
import { useQuery } from "@tanstack/react-query";
import { Download } from "lucide-react";
import Papa from "papaparse";
import { api } from "@/api/client";
import { isTerminal } from "@/api/log";
import type { Attachment, RunState } from "@/api/schema";
import { Button, Failed, Notice, Section, Spinner } from "@/components";
import { Rows } from "@/features/artifacts/Preview";
import { Attachments } from "@/features/attachments/Attachments";
import { useStaged } from "@/features/attachments/staging";
import { save } from "@/features/room/save";
import { formatCount, plural } from "@/lib/format";
import { SavePredictor } from "./SavePredictor";

const PREDICTS_ROWS = ["evaluate.regression", "evaluate.classification", "evaluate.surrogate"];
const SHOWN_ROWS = 8;
const MOST_READ_CHARACTERS = 2 ** 20;

export function UsePredictor({ run }: { run: RunState }) {
  const { capabilities, holdout, deliverables } = run.contract;
  const takesRows = capabilities.some((id) => PREDICTS_ROWS.includes(id)) && !holdout?.horizon;
  const isTested = isTerminal(run.status) && run.metrics.length > 0;
  if (!isTested || !(takesRows || deliverables?.includes("PREDICTOR"))) return null;
  return (
    <Section title="Use the predictor" actions={<SavePredictor id={run.run_id} />}>
      {takesRows ? (
        <NewRows id={run.run_id} />
      ) : (
        <p className="muted">Its values are in forecast.csv and the report.</p>
      )}
    </Section>
  );
}

function NewRows({ id }: { id: string }) {
  const staged = useStaged(`predict-${id}`);
  const tables = staged.items.filter(({ problem }) => !problem);
  return (
    <div className="stack">
      <Attachments staged={staged} invitation="Drop a table of new rows here" />
      {tables.map((table) => (
        <Predictions key={table.id} id={id} table={table} />
      ))}
    </div>
  );
}

/** The header and the first rows. The rest of a long table is never held. */
async function firstRows(content: ReadableStream<BufferSource>) {
  const reader = content.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  while (text.length < MOST_READ_CHARACTERS) {
    const { value, done } = await reader.read();
    if (done) break;
    text += value;
  }
  await reader.cancel();
  return Papa.parse<string[]>(text, { delimiter: ",", preview: SHOWN_ROWS + 1, skipEmptyLines: true }).data;
}

function Predictions({ id, table }: { id: string; table: Attachment }) {
  const { data, error } = useQuery({
    // How a table is read can be changed on its card.
    queryKey: ["predictions", id, table],
    queryFn: async ({ signal }) => {
      const { response } = await api.GET("/api/v1/runs/{id}/predictions/{attachment}", {
        params: { path: { id, attachment: table.id } },
        parseAs: "stream",
        signal,
      });
      const count = (name: string) => Number(response.headers.get(`predicted-${name}`));
      return {
        rows: count("rows"),
        outside: count("outside"),
        first: response.body ? await firstRows(response.body) : [],
      };
    },
    staleTime: Number.POSITIVE_INFINITY,
  });
  if (error) return <Failed error={error} />;
  if (!data) {
    return (
      <p className="row muted" role="status">
        <Spinner /> Predicting {table.name}
      </p>
    );
  }
  const [header = [], ...rows] = data.first;
  // The added columns come last, where a wide table would hide them.
  const added = Math.max(
    0,
    header.findIndex((name) => /^prediction(\[.*\])?$/.test(name)),
  );
  const addedFirst = (cells: string[]) => [...cells.slice(added), ...cells.slice(0, added)];
  const name = `${table.name.replace(/\.[^.]*$/, "")}.predictions.csv`;
  return (
    <>
      <Notice
        tone={data.outside > 0 ? "warn" : "good"}
        role="status"
        title={`Predicted ${plural(data.rows, "row")} of ${table.name}`}
        action={
          <Button icon={Download} onClick={() => save(`/runs/${id}/predictions/${table.id}`, name)}>
            Save the predictions
          </Button>
        }
      >
        {data.outside > 0 && (
          <p>Unlike the training rows, and marked as outside: {formatCount(data.outside)}. Their error is unknown.</p>
        )}
      </Notice>
      <Rows header={addedFirst(header)} rows={rows.map(addedFirst)} />
    </>
  );
}
