// The real runtime and the scripted provider, each a process of its own.
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { expect } from "@playwright/test";
import type { PlanState, RunState, Status } from "@/api/schema";

const ROOT = resolve(import.meta.dirname, "../..");
const BINARY = resolve(process.env.SCIENTIFIC_AGENT_BINARY ?? join(ROOT, "target/debug/scientific-agent"));

async function end(child: ChildProcess) {
  if (child.exitCode === null && child.kill()) await once(child, "exit");
}

export async function startProvider() {
  const child = spawn("python3", [join(ROOT, "tests/scripted_provider.py")], { stdio: ["ignore", "pipe", "inherit"] });
  const origin = `http://127.0.0.1:${Number(String(await once(child.stdout, "data")))}`;
  const post = (path: string, body: unknown = {}) =>
    fetch(origin + path, { method: "POST", body: JSON.stringify(body) });
  return {
    url: `${origin}/v1`,
    /** Each is `{answer}`, `{turn}`, `{answer, held: true}`, `{status}` and so on: see tests/scripted_provider.py. */
    queue: (...replies: object[]) => post("/script/queue", replies),
    release: () => post("/script/release"),
    reset: () => post("/script/reset"),
    requests: async (): Promise<{ text: string }[]> => (await fetch(`${origin}/script/requests`)).json(),
    stop: () => end(child),
  };
}

/** The literature services on loopback: see tests/literature_services.py. */
export async function startLiterature() {
  const child = spawn("python3", [join(ROOT, "tests/literature_services.py")], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const origin = `http://127.0.0.1:${Number(String(await once(child.stdout, "data")))}`;
  const names = ["openalex", "crossref", "europepmc", "arxiv", "doi"];
  return { urls: Object.fromEntries(names.map((name) => [name, `${origin}/${name}`])), stop: () => end(child) };
}

/** A real `ssh -L` to the runtime, through an sshd of its own: see tests/ssh_tunnel.py. */
export async function startSshTunnel(runtimeUrl: string) {
  const child = spawn("python3", [join(ROOT, "tests/ssh_tunnel.py"), runtimeUrl], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const answer = async () => String(await once(child.stdout, "data")).trim();
  return {
    port: await answer(),
    async tell(act: "open" | "close" | "freeze" | "thaw") {
      child.stdin.write(`${act}\n`);
      await answer();
    },
    async stop() {
      child.stdin.end();
      await once(child, "exit");
    },
  };
}

/** A real Slurm on loopback: see tests/slurm.py. */
export async function startSlurm() {
  const child = spawn("python3", [join(ROOT, "tests/slurm.py")], { stdio: ["ignore", "pipe", "inherit"] });
  const variables = { SLURM_CONF: String(await once(child.stdout, "data")).trim() };
  return {
    variables,
    scontrol: (...words: string[]) => execFileSync("scontrol", words, { env: { ...process.env, ...variables } }),
    stop: () => end(child),
  };
}

export type Provider = Awaited<ReturnType<typeof startProvider>>;

export async function startRuntime(variables: Record<string, string> = {}) {
  const folder = await mkdtemp(join(tmpdir(), "scientific-agent-ui-"));
  const data = join(folder, "data");
  async function serve(port: string) {
    await rm(join(data, "runtime.json"), { force: true });
    const child = spawn(BINARY, ["--data-dir", data, "serve", "--port", port, "--ui-dir", join(ROOT, "ui/dist")], {
      stdio: ["ignore", "ignore", "inherit"],
      env: { ...process.env, DBUS_SESSION_BUS_ADDRESS: "disabled:", ...variables },
    });
    const address = () => readFile(join(data, "runtime.json"), "utf8").catch(() => "");
    await expect.poll(address, { intervals: [25] }).not.toBe("");
    const { url, token }: { url: string; token: string } = JSON.parse(await address());
    return { child, url, token };
  }
  let { child, url, token } = await serve("0");

  async function call<Reply>(method: string, route: string, body?: unknown): Promise<Reply> {
    const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
    const reply = await fetch(`${url}/api/v1${route}`, { method, headers, body: JSON.stringify(body) });
    const text = await reply.text();
    if (!reply.ok) throw new Error(`${method} ${route}: ${text}`);
    return text && JSON.parse(text);
  }
  const state = (id: string) => call<RunState>("GET", `/runs/${id}/state`);

  return {
    url,
    token,
    signInFragment: async () => `#code=${(await call<{ code: string }>("POST", "/sign-in/codes", {})).code}`,
    /** What a command prints with `--json`. */
    command: (...words: string[]) => JSON.parse(String(execFileSync(BINARY, ["--data-dir", data, "--json", ...words]))),
    /** For a test's own files. */
    folder,
    call,
    state,
    addProvider: ({ url }: Provider) =>
      call("PUT", "/providers/lab", { name: "lab", format: "chat_completions", base_url: url, model: "scripted" }),
    /** Starts a written contract, whose paths are the names of `files`. */
    async run(contract: object, files: Record<string, string>) {
      const home = await mkdtemp(join(folder, "contract-"));
      for (const [name, text] of Object.entries(files)) await writeFile(join(home, name), text);
      return (await call<RunState>("POST", "/runs", { contract, folder: home, attended: true })).run_id;
    },
    async waitFor(id: string, status: Status) {
      const moving = async () => ["QUEUED", "RUNNING"].includes((await state(id)).status);
      await expect.poll(moving, { intervals: [100], timeout: 0 }).toBe(false);
      const reached = await state(id);
      expect(reached.status, JSON.stringify(reached.current_terminal_failure)).toBe(status);
      return reached;
    },
    /** Kills it, and starts another at its address, or on this port. */
    async crash(port = new URL(url).port) {
      child.kill("SIGKILL");
      await once(child, "exit");
      ({ child, url, token } = await serve(port));
    },
    async stop() {
      // Jobs outlive their runtime, so whatever a failed test left running is cancelled first.
      for (const plan of (await call<{ items: PlanState[] }>("GET", "/plans")).items) {
        // It may have come to rest by now, and then refuses this.
        if (plan.status === "RUNNING") await call("POST", `/plans/${plan.plan_id}/cancel`).catch(() => {});
      }
      for (const run of (await call<{ items: RunState[] }>("GET", "/runs")).items) {
        if (!run.actions.cancel?.enabled) continue;
        await call("POST", `/runs/${run.run_id}/cancel`);
        await expect.poll(async () => (await state(run.run_id)).status).toMatch(/CANCELLED|SUCCESS|FAILED/);
      }
      await end(child);
      await rm(folder, { recursive: true, force: true });
    },
  };
}

export type Runtime = Awaited<ReturnType<typeof startRuntime>>;
