// All that a contract says: in plain words, with what each limit rests on, and field by field.
import type { Draft, Ground, Step } from "@/api/schema";
import { Bullets } from "@/components";
import { Exhibits } from "@/features/plugins/Exhibits";
import "./contract.css";

export function ContractTerms({ draft }: { draft: Draft }) {
  const { contract, plain_words, codebook = [], grounds = [] } = draft;
  // A limit that rests on no words of the user's is an assumption too, and is listed once.
  const assumptions = draft.assumptions.filter((text) => !grounds.some(({ in_words }) => text.includes(in_words)));
  return (
    <>
      <div>
        <Bullets sentences={plain_words} />
      </div>
      {!!contract.steps?.length && (
        <div>
          <h3>Method</h3>
          <Steps steps={contract.steps} />
        </div>
      )}
      {codebook.length > 0 && (
        <div>
          <h3>Codebook</h3>
          <Bullets sentences={codebook} />
        </div>
      )}
      {grounds.length > 0 && <Grounds grounds={grounds} />}
      {assumptions.length > 0 && (
        <div>
          <h3 className="toned tone-warn">Assumed</h3>
          <Bullets sentences={assumptions} />
        </div>
      )}
      <Exhibits draft={draft} />
      <details>
        <summary>Every field</summary>
        <Fields value={contract} />
      </details>
    </>
  );
}

function Grounds({ grounds }: { grounds: Ground[] }) {
  return (
    <div>
      <h3>Restrictions and limits</h3>
      <ul className="bullets" aria-label="Restrictions and limits">
        {grounds.map(({ field, in_words, quote }) => (
          <li key={field}>
            {in_words}{" "}
            {quote ? (
              <span className="muted">
                You wrote: <q>{quote}</q>
              </span>
            ) : (
              <span className="toned tone-warn">The model's choice: it quotes no words of yours.</span>
            )}
          </li>
        ))}
      </ul>
    </div>
  );
}

export function Steps({ steps }: { steps: Step[] }) {
  return (
    <ol className="stack" aria-label="Steps">
      {steps.map(({ id, capability, script, inputs, artifact_inputs }, index) => (
        <li key={index}>
          <code>{capability ?? script}</code> <span className="muted">{id}</span>
          <Fields value={{ ...artifact_inputs, ...inputs }} />
        </li>
      ))}
    </ol>
  );
}

const isNested = (value: unknown): value is object => typeof value === "object" && value !== null;
const isEmpty = (value: unknown) => value == null || (isNested(value) && Object.keys(value).length === 0);

/** Any value under the names that the contract has for it, so that a new kind of step needs nothing here. */
function Fields({ value }: { value: unknown }) {
  if (!isNested(value)) return <span className="verbatim">{String(value)}</span>;
  if (Array.isArray(value) && !value.some(isNested)) return <span className="verbatim">{value.join(", ")}</span>;
  return (
    <dl className="contract-fields">
      {Object.entries(value)
        .filter(([, field]) => !isEmpty(field))
        .map(([name, field]) => (
          <div key={name}>
            <dt>{Array.isArray(value) ? Number(name) + 1 : name}</dt>
            <dd>
              <Fields value={field} />
            </dd>
          </div>
        ))}
    </dl>
  );
}
