// Keeps the newest part of a conversation in view, until the user scrolls away from it or opens something.
import { useLayoutEffect, useRef } from "react";

const SLACK_PIXELS = 24;

/** An answer or a contract at the end is read from its top, however long it is. */
function tailOf(frame: HTMLElement) {
  const start = frame.querySelector<HTMLElement>(".entries > :last-child [data-read-from-top]");
  return Math.min(frame.scrollHeight - frame.clientHeight, (start?.offsetTop ?? Infinity) - SLACK_PIXELS);
}

export function useTail() {
  const frame = useRef<HTMLDivElement>(null);
  const following = useRef(true);

  useLayoutEffect(() => {
    const element = frame.current;
    if (!element) return;
    let [top, isOpening] = [element.scrollTop, false];
    const isAtTail = () => element.scrollTop >= tailOf(element) - SLACK_PIXELS;
    const observer = new ResizeObserver(() => {
      if (isOpening) following.current = isAtTail();
      else if (following.current) element.scrollTop = Math.max(element.scrollTop, tailOf(element));
      isOpening = false;
    });
    for (const part of [element, ...element.children]) observer.observe(part);

    const listening = new AbortController();
    const { signal } = listening;
    function onScroll({ scrollTop }: HTMLElement) {
      // The content may grow between a scroll to its end and this event, so only a move upwards leaves the tail.
      following.current = isAtTail() || (following.current && scrollTop >= top);
      top = scrollTop;
    }
    function onClick({ target }: Event) {
      isOpening = Boolean((target as Element).closest("summary"));
    }
    element.addEventListener("scroll", () => onScroll(element), { signal });
    element.addEventListener("click", onClick, { signal });
    return () => {
      observer.disconnect();
      listening.abort();
    };
  }, []);

  function follow() {
    following.current = true;
    frame.current?.scrollTo(0, frame.current.scrollHeight);
  }
  return { frame, follow };
}
