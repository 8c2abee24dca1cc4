// A small study that the standard models miss and that one line of the right formula solves.

import { createHash } from "node:crypto";

/** Fixed, and as good as random. An even spread would give each row a near twin, which the runtime doubts as a replicate. */
const draw = (seed: string) => createHash("sha256").update(seed).digest().readUInt32BE() / 2 ** 32;

export const WAVE_CSV = `phase,offset,height\n${Array.from({ length: 200 }, (_, row) => {
  const [phase, offset, noise] = [draw(`phase ${row}`), draw(`offset ${row}`), draw(`noise ${row}`) - 0.5];
  return `${phase},${offset},${5 * Math.sin(900 * phase) + offset + noise}`;
}).join("\n")}\n`;

/** A script that leaves a predictor. An amplitude of 5 is right, and one of 2 explains about two thirds. */
export const waveScript = (amplitude: number, first = "") => `${first}
amplitude = ${amplitude}
with open("outputs/predictor.py", "w") as file:
    file.write(f"import numpy\\ndef predict(frame):\\n    return {amplitude} * numpy.sin(900 * frame.phase) + frame.offset\\n")
print("wrote the predictor")
`;

export const waveContract = (objective: string, more: object = {}) => ({
  objective,
  inputs: { data: "wave.csv" },
  holdout: { input: "data", target: "height", split: "random" },
  capabilities: ["evaluate.regression"],
  acceptance: { metric: "r2", op: ">=", value: 0.9 },
  ...more,
});

/** The arguments of `runtime.run` for a search whose first candidate needs no Python, and misses the criterion. */
export const waveFormulaSearch = (objective: string, more: object = {}) =>
  [
    waveContract(objective, {
      capabilities: ["evaluate.formula"],
      acceptance: { metric: "r2", op: ">=", value: 0.999 },
      ...more,
    }),
    { "wave.csv": WAVE_CSV },
  ] as const;

/** The arguments of `runtime.run` for a contract whose one step is this script. */
export const waveStep = (objective: string, script: string, more: object = {}) =>
  [
    waveContract(objective, { steps: [{ script: "step.py" }], ...more }),
    { "wave.csv": WAVE_CSV, "step.py": script },
  ] as const;

/** Python that writes lines of progress, "line 1" and on. `pause` is the seconds after each. */
export const progressLines = (count: number, { failing = 0, pause = 0 } = {}) => `
import json, time
with open("progress.jsonl", "a", buffering=${pause ? 1 : -1}) as progress:
    for n in range(1, ${count} + 1):
        level = "error" if n == ${failing} else "info"
        progress.write(json.dumps({"message": f"line {n}", "level": level, "metrics": {"loss": 1 / n}}) + "\\n")
        ${pause ? `time.sleep(${pause})` : ""}
`;
