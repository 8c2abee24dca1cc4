// All that is put together on the first page, but for its files. It outlives the page, until it is sent.
import { readDraft, useDraft, writeDraft } from "@/lib/hooks";

const NAME = "study";

export const NO_CHOICES = {
  follows: null as string | null,
  context: [] as string[],
  approves_itself: false,
  allow_publishing: false,
};

type Unsent = typeof NO_CHOICES & { request: string };

const parse = (text: string): Unsent => ({ request: "", ...NO_CHOICES, ...JSON.parse(text || "{}") });

export const changeUnsent = (changes: Partial<Unsent>) =>
  writeDraft(NAME, JSON.stringify({ ...parse(readDraft(NAME)), ...changes }));

export const useUnsent = () => parse(useDraft(NAME)[0]);
