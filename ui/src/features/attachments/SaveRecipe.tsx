// Keeps the way in which a table is read, for the next file of its layout.
import { useState } from "react";
import { Link } from "wouter";
import { api, body, queries } from "@/api/client";
import { Button, Field, reportProblem } from "@/components";
import "./attachments.css";

export function SaveRecipe({ attachment }: { attachment: string }) {
  const [name, setName] = useState<string>();
  const [saved, setSaved] = useState<string>();

  async function save() {
    const recipe = await body(api.POST("/api/v1/recipes", { body: { name: name ?? "", attachment } }));
    setSaved(recipe.name);
    await queries.invalidateQueries({ queryKey: ["recipes"] });
  }

  if (saved) {
    return (
      <p className="small muted" role="status">
        The{" "}
        <Link href="/settings/recipes" className="link">
          recipe
        </Link>{" "}
        “{saved}” reads the next file of this layout.
      </p>
    );
  }
  if (name === undefined) {
    return (
      <Button variant="quiet" onClick={() => setName("")}>
        Save as a recipe
      </Button>
    );
  }
  return (
    <div className="row attachment-settings">
      <Field label="Recipe's name">
        <input
          value={name}
          maxLength={80}
          // biome-ignore lint/a11y/noAutofocus: it takes the place of the button that had the focus.
          autoFocus
          onChange={({ target }) => setName(target.value)}
          onKeyDown={(event) => {
            if (event.key !== "Enter") return;
            // The card stands in the form that sends the message.
            event.preventDefault();
            if (name.trim()) save().catch(reportProblem);
          }}
        />
      </Field>
      <Button disabledBecause={!name.trim() && "Give it a name first."} onClick={save}>
        Save
      </Button>
    </div>
  );
}
