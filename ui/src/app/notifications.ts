// Tells a user who is looking elsewhere that a study has ended or needs them.

import { api, body } from "@/api/client";
import { isMoving } from "@/api/log";
import { lastChange } from "@/api/stream";
import { statusLook } from "@/features/studies/Status";
import { platform } from "@/platform";

export function notifyOfStops() {
  const moving = new Set<string>();
  lastChange.subscribe(async () => {
    const change = lastChange.get();
    if (!change || change.id.startsWith("plan-")) return;
    if (isMoving(change.status)) return void moving.add(change.id);
    if (!moving.delete(change.id) || document.hasFocus()) return;
    const run = await body(api.GET("/api/v1/runs/{id}/state", { params: { path: { id: change.id } } }));
    platform.notify(statusLook(run).label, run.objective);
  });
}
