// The typed client of the Control API. A refused request throws the runtime's failure.
import { QueryClient } from "@tanstack/react-query";
import createClient, { type Client } from "openapi-fetch";
import { platform } from "@/platform";
import type { paths } from "./schema";
import { send } from "./send";

/** Replaced by each `connect`; nothing is rendered before the first. */
export let api: Client<paths>;

export async function connect() {
  const { url, token } = await platform.connection();
  api = createClient<paths>({ baseUrl: url, headers: { Authorization: `Bearer ${token}` }, fetch: send });
}

/** The body of a reply: `await body(api.GET(...))`. */
export async function body<Body>(reply: Promise<{ data?: Body }>) {
  return (await reply).data as Body;
}

// The runtime is on loopback, so the browser's idea of being offline means nothing here.
export const queries = new QueryClient({
  defaultOptions: { queries: { retry: false, networkMode: "always" }, mutations: { networkMode: "always" } },
});
