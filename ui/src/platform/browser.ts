// A browser tab, served by the runtime itself or through a tunnel.
import { send } from "@/api/send";
import type { Platform } from "./types";

const TOKEN_KEY = "token";

/** The token arrives in the fragment, which no server sees, and leaves the address bar and history at once. */
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    rememberToken(token);
    history.replaceState(null, "", location.pathname + location.search);
  }
  return sessionStorage.getItem(TOKEN_KEY) ?? "";
}

export function rememberToken(token: string) {
  sessionStorage.setItem(TOKEN_KEY, token);
}

export const browser: Platform = {
  connection: async () => ({ url: location.origin, token: takeToken() }),
  async saveDownload(route, name) {
    const reply = await send(new Request(route, { headers: { Authorization: `Bearer ${takeToken()}` } }));
    const content = await reply.blob();
    // With a neutral type, the browser never renders a job's HTML or SVG in this origin.
    const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    return null;
  },
  async openLink(url) {
    window.open(url, "_blank", "noopener,noreferrer");
  },
  allowNotifications() {
    if (window.Notification?.permission === "default") void Notification.requestPermission();
  },
  notify(title, body) {
    if (window.Notification?.permission === "granted") new Notification(title, { body });
  },
};
