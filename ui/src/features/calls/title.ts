// What a model call was for, in a few words.
import type { ModelCall } from "@/api/schema";
import { inWords } from "@/lib/format";

export function callTitle({ purpose }: Pick<ModelCall, "purpose">) {
  if (purpose.kind === "turn") return "A turn of the conversation";
  if (purpose.kind === "summary") return "Sum up the conversation";
  if (purpose.kind === "plan") return "Draft the contract";
  if (purpose.kind === "deliverable") return `Write the ${inWords(purpose.deliverable).toLowerCase()}`;
  return `${inWords(purpose.origin)} ${purpose.parent ?? purpose.candidate}`;
}
