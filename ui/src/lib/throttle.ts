// Turns a burst of requests into runs that never overlap, with a rest between them.

/** The last request is always followed by a run that starts after it. */
export function throttle(work: () => Promise<unknown>, restMilliseconds: number) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await work();
        await new Promise((resolve) => setTimeout(resolve, restMilliseconds));
      }
    } finally {
      running = false;
    }
  };
}
