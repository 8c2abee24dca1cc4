// The variables of a file such as HDF5, of which one can be read as a table.
import type { FileVariable } from "@/api/schema";
import { Button } from "@/components";
import { formatCount } from "@/lib/format";
import { Scroller } from "./previews";

interface Props {
  name: string;
  variables: FileVariable[];
  chosen?: string | null;
  onChoose: (variable: string) => Promise<void>;
}

export function Variables({ name, variables, chosen, onChoose }: Props) {
  return (
    <Scroller label={`Variables of ${name}`}>
      <ul className="attachment-text">
        {variables.map((variable) => (
          <li key={variable.name} className="row">
            <span className="truncate mono">{variable.name}</span>
            <span className="number muted">{variable.shape.map(formatCount).join(" × ")}</span>
            {variable.is_tabular && (
              <span className="push">
                <Button variant="quiet" pressed={variable.name === chosen} onClick={() => onChoose(variable.name)}>
                  Read as a table
                </Button>
              </span>
            )}
          </li>
        ))}
      </ul>
    </Scroller>
  );
}
