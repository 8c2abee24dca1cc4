// Tells a user who is looking elsewhere that a study has ended or needs them.

import { api, body } from "@/api/client";
import { isMoving, kindOf, of } from "@/api/log";
import { lastChange } from "@/api/stream";
import { statusLook, waitsForItsClient } from "@/features/studies/Status";
import { platform } from "@/platform";

export function notifyOfStops() {
  const moving = new Set<string>();
  lastChange.subscribe(async () => {
    const change = lastChange.get();
    if (!change) return;
    if (isMoving(change.status)) return void moving.add(change.id);
    if (!moving.delete(change.id) || document.hasFocus()) return;
    const study = await body(api.GET(`/api/v1/${kindOf(change.id)}/{id}/state`, of(change.id)));
    if (waitsForItsClient(study)) return;
    platform.notify(statusLook(study).label, "request" in study ? study.request : study.objective);
  });
}
