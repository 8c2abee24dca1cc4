// A look inside a table or a bundle.
import type { ReactNode } from "react";
import type { BundleProfile, ColumnProfile, TableProfile } from "@/api/schema";
import { formatBytes, formatCount, formatScore, plural } from "@/lib/format";

const SHOWN_COLUMNS = 100;

/** Its content may overflow, so the keyboard must be able to reach it. */
export function Scroller({ label, children }: { label: string; children: ReactNode }) {
  return (
    <section className="attachment-scroller" aria-label={label} tabIndex={0}>
      {children}
    </section>
  );
}

const short = (value: number) => (Number.isInteger(value) && Math.abs(value) < 1e7 ? `${value}` : formatScore(value));

/** A `brief` preview has the columns and none of the rows. */
export function TablePreview({ name, table, brief }: { name: string; table: TableProfile; brief: boolean }) {
  const columns = table.columns.slice(0, SHOWN_COLUMNS);
  const hidden = table.columns.length - columns.length;
  return (
    <Scroller label={`Columns of ${name}`}>
      <table className={brief ? "table-preview brief" : "table-preview"}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.name} scope="col">
                <ColumnHead column={column} />
              </th>
            ))}
            {hidden > 0 && <th scope="col">and {formatCount(hidden)} more</th>}
          </tr>
        </thead>
        {!brief && (
          <tbody>
            {table.preview.map((row, index) => (
              <tr key={index}>
                {columns.map(({ name }, place) => (
                  <td key={name} className="truncate mono" title={row[place]}>
                    {row[place]}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        )}
      </table>
    </Scroller>
  );
}

function ColumnHead({ column }: { column: ColumnProfile }) {
  const { name, type, meaning, missing, min, max, distinct, histogram, commonest = [], not_numbers: odd } = column;
  const counts = histogram ?? commonest.map(({ count }) => count);
  const tallest = Math.max(...counts, 1);
  const range = min != null && max != null && `${short(min)} to ${short(max)}`;
  const values = range || (distinct == null ? "many values" : plural(distinct, "value"));
  const bars = commonest.map(({ value, count }) => `${value}: ${count}`).join("\n");
  return (
    <>
      <strong className="truncate" title={name}>
        {name}
      </strong>
      {meaning?.label && (
        <span className="truncate" title={meaning.label}>
          {meaning.label}
        </span>
      )}
      <span>
        {meaning?.role === "category" ? "labelled codes" : type}
        {missing > 0 && <span className="toned tone-warn">, {formatCount(missing)} missing</span>}
      </span>
      <svg className="histogram" viewBox="0 0 96 20" role="img" aria-label={`Distribution of ${name}`}>
        <title>{bars || values}</title>
        {counts.map((count, bin) => {
          const [step, height] = [histogram ? 8 : 16, count && Math.max(1, (20 * count) / tallest)];
          return <rect key={bin} x={bin * step} y={20 - height} width={step - 1} height={height} />;
        })}
      </svg>
      {odd ? (
        <span className="truncate toned tone-warn" title={odd.join("\n")}>
          holds {odd.join(", ")}
        </span>
      ) : (
        <span className="truncate">{values}</span>
      )}
    </>
  );
}

export function BundlePreview({ name, bundle }: { name: string; bundle: BundleProfile }) {
  const hidden = bundle.files - bundle.listing.length;
  return (
    <>
      <Scroller label={`Files of ${name}`}>
        <ul className="attachment-text mono">
          {bundle.listing.map(({ path, size }, index) => (
            <li key={index} className="row">
              <span className="truncate">{path}</span>
              {bundle.executables.includes(path) && <span className="toned tone-accent">executable</span>}
              <span className="push number muted">{formatBytes(size)}</span>
            </li>
          ))}
          {hidden > 0 && <li className="muted">and {formatCount(hidden)} more</li>}
        </ul>
      </Scroller>
      {bundle.readme && <Excerpt label={`${bundle.readme.path} of ${name}`} text={bundle.readme.text} />}
    </>
  );
}

export function Excerpt({ label, text }: { label: string; text: string }) {
  return (
    <Scroller label={label}>
      <pre className="attachment-text verbatim">{text}</pre>
    </Scroller>
  );
}
