// All that is put together on the first page. It outlives the page, until it is sent.
import { useState } from "react";
import { readDraft, writeDraft } from "@/lib/hooks";

export interface Unsent {
  request: string;
  attachments: string[];
  follows: string | null;
  context: string[];
  allow_publishing: boolean;
}

export const BLANK: Unsent = { request: "", attachments: [], follows: null, context: [], allow_publishing: false };

export const readUnsent = (): Unsent => ({ ...BLANK, ...JSON.parse(readDraft("study") || "{}") });

export const changeUnsent = (changes: Partial<Unsent>) =>
  writeDraft("study", JSON.stringify({ ...readUnsent(), ...changes }));

export function useUnsent() {
  const [unsent, setUnsent] = useState(readUnsent);
  function change(changes: Partial<Unsent>) {
    setUnsent((unsent) => ({ ...unsent, ...changes }));
    changeUnsent(changes);
  }
  return [unsent, change] as const;
}
