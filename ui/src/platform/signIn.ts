// How a browser tab comes by the token. It is kept for the life of the tab, and never stands in an address.
import { UNREACHABLE } from "@/api/problem";
import type { Access, Health } from "@/api/schema";
import { AbortableRequest, send } from "@/api/send";
import type { Connection } from "./types";

const ACCESS_KEY = "access";
const PATIENCE_MILLISECONDS = 10_000;

const kept = (): Access | null => JSON.parse(sessionStorage.getItem(ACCESS_KEY) ?? "null");
const keep = (access: Access) => sessionStorage.setItem(ACCESS_KEY, JSON.stringify(access));
const codeIn = (link: string) => /#code=(\w+)/.exec(link)?.[1];

async function call<Reply>(route: string, body?: object): Promise<Reply> {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const signal = AbortSignal.timeout(PATIENCE_MILLISECONDS);
  return (await send(new AbortableRequest(`/api/v1${route}`, { ...post, signal }))).json();
}

/** A tab asks the others for the token of an instance, so one link serves all tabs and nothing stays on the disk. */
const tabs = new BroadcastChannel("sign-in");
let wanted: string | undefined;

export function listenForSignIns() {
  tabs.onmessage = ({ data }: MessageEvent<Access | string>) => {
    if (typeof data !== "string") return void (data.instance === wanted && keep(data));
    if (kept()?.instance === data) tabs.postMessage(kept());
  };
  // A link that differs from the address only in its fragment loads no page.
  addEventListener("hashchange", () => codeIn(location.hash) && location.reload());
}

export async function signIn(link: string) {
  const code = codeIn(link);
  if (!code) throw { code: "INVALID_REQUEST", message: "That is not a sign-in link.", hint: "It ends in #code=CODE." };
  try {
    keep(await call("/sign-in", { code }));
  } catch (error) {
    // This port is tried first, since a link need not have that of the tunnel.
    const origin = /^http:\/\/(127\.0\.0\.1|localhost):\d+(?=\/)/.exec(link)?.[0];
    if (error !== UNREACHABLE || !origin || origin === location.origin) throw error;
    location.assign(`${origin}${location.pathname}${location.search}#code=${code}`);
  }
}

async function sha256(text: string) {
  const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text)));
  return Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

let refusal: unknown;
// A code that comes later belongs to the page that it loads, and this one must not spend it first.
let hasUnspentCode = !!codeIn(location.hash);

export async function connection(): Promise<Connection> {
  if (hasUnspentCode) {
    hasUnspentCode = false;
    const link = location.href;
    history.replaceState(null, "", location.pathname + location.search);
    // A spent link does no harm to a tab that is signed in.
    refusal = await signIn(link).catch((error) => error);
  }
  // Another program may have the port by now, and must not be sent the token, a file or a key.
  const challenge = crypto.randomUUID();
  const { host, instance, proof } = await call<Health>(`/health?challenge=${challenge}`);
  const access = kept();
  if (access && proof === (await sha256(`${challenge} ${access.token}`))) {
    refusal = undefined;
    return { url: location.origin, token: access.token, host };
  }
  wanted = instance;
  tabs.postMessage(instance);
  const hint = `On ${host}, \`scientific-agent link\` prints a sign-in link.`;
  const message = access ? `The runtime on ${host} was started again.` : `Sign in to the runtime on ${host}.`;
  throw refusal ?? { code: "UNAUTHORIZED", message, hint };
}
