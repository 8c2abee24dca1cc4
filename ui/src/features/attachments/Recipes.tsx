// Settings → Recipes: the saved ways of reading files.
import { useQuery } from "@tanstack/react-query";
import { ScrollText } from "lucide-react";
import { useState } from "react";
import { api, body } from "@/api/client";
import { Badge, Button, Card, Confirm, Empty, Facts, Loaded, Section } from "@/components";
import Code from "@/viewers/Code";

export default function Recipes() {
  const [removing, setRemoving] = useState<string>();
  const recipes = useQuery({ queryKey: ["recipes"], queryFn: () => body(api.GET("/api/v1/recipes")) });

  async function remove(name: string) {
    await body(api.DELETE("/api/v1/recipes/{name}", { params: { path: { name } } }));
    await recipes.refetch();
  }

  return (
    <Section title="Recipes" description="A file that has a recipe's layout is read by it. The newest is tried first.">
      <Loaded query={recipes}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty icon={ScrollText} title="No recipes">
              Mark a table on a file's card, and save that as a recipe.
            </Empty>
          ) : (
            <ul className="stack">
              {items.map(({ name, file, columns, script }) => (
                <li key={name} aria-label={name}>
                  <Card>
                    <div className="row">
                      <strong className="truncate">{name}</strong>
                      <Badge>{script ? "Script" : "Marking"}</Badge>
                      <span className="push">
                        <Button onClick={() => setRemoving(name)}>Remove</Button>
                      </span>
                    </div>
                    <Facts facts={{ "Made from": file, Columns: columns.slice(0, 40).join(", ") }} />
                    {script && <Code source={script} />}
                  </Card>
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
      {removing && (
        <Confirm
          title={`Remove the recipe “${removing}”?`}
          action="Remove it"
          danger
          onConfirm={() => remove(removing)}
          onClose={() => setRemoving(undefined)}
        >
          The tables that it has read stay as they are.
        </Confirm>
      )}
    </Section>
  );
}
