// Turns anything that was thrown into the runtime's own shape of error.

export interface Problem {
  code: string;
  message: string;
  hint: string;
}

export function toProblem(error: unknown): Problem {
  if (typeof error === "object" && error !== null && "code" in error && "hint" in error) return error as Problem;
  return { code: "INTERNAL", message: error instanceof Error ? error.message : String(error), hint: "" };
}

/** A hint without its last part, where that is for someone who works in a terminal or writes YAML. */
export const forWindow = (hint?: string | null) => hint?.replace(/ In (a terminal|YAML): .*/s, "");

export const UNREACHABLE: Problem = {
  code: "RUNTIME_UNAVAILABLE",
  message: "The runtime did not answer.",
  hint: "Check that it is running. This page reconnects by itself.",
};
