// Shows a job's output as a terminal would have left it.

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the sequences that colour text and move a cursor.
const ESCAPES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))/g;

/** After a carriage return, text overwrites its line from the start. That is how progress bars redraw. */
export function asOnTerminal(text: string) {
  const redrawn = (line: string) => line.split("\r").reduce((shown, next) => next + shown.slice(next.length));
  // Erasing the line takes away what a longer, earlier drawing left.
  const erased = (line: string) => line.slice(Math.max(0, line.lastIndexOf("\r\x1b[K"), line.lastIndexOf("\x1b[2K")));
  return text
    .split("\n")
    .map((line) => redrawn(erased(line).replace(ESCAPES, "")))
    .join("\n");
}
