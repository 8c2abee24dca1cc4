// A list beside the detail of its chosen item. The choice is part of the address.

import { SearchX } from "lucide-react";
import { Fragment, type ReactNode, useEffect, useRef, useState } from "react";
import { Link } from "wouter";
import { Empty } from "./states";

interface BrowserProps<Item> {
  label: string;
  /** An item's address is this and its id. */
  base: string;
  items: Item[];
  chosen: string | undefined;
  /** Shown until the user chooses. It, or else the first item, stays on show when new items come. */
  initial: Item | undefined;
  heading?: ReactNode;
  row: (item: Item) => ReactNode;
  detail: (item: Item) => ReactNode;
}

export function Browser<Item extends { id: string }>({ label, base, items, chosen, ...props }: BrowserProps<Item>) {
  const [shown, setShown] = useState(props.initial?.id);
  const current = items.find(({ id }) => id === (chosen ?? shown)) ?? (chosen ? undefined : items[0]);
  if (!chosen && current && current.id !== shown) setShown(current.id);
  const list = useRef<HTMLUListElement>(null);
  useEffect(() => {
    if (current?.id) list.current?.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }, [current?.id]);
  return (
    <div className="browser">
      <div className="browser-list">
        {props.heading && <div className="toolbar">{props.heading}</div>}
        <ul ref={list} className="scroll" aria-label={label}>
          {items.map((item) => (
            <li key={item.id}>
              <Link href={`${base}/${item.id}`} replace data-row="select" aria-current={item === current}>
                {props.row(item)}
              </Link>
            </li>
          ))}
        </ul>
      </div>
      {current ? (
        <Fragment key={current.id}>{props.detail(current)}</Fragment>
      ) : (
        <Empty icon={SearchX} title={chosen ? `There is no ${chosen} here` : "Nothing matches"} />
      )}
    </div>
  );
}

interface DetailProps {
  title: string;
  actions?: ReactNode;
  summary: ReactNode;
  /** The choice of what `children` shows. */
  views?: ReactNode;
  /** The content scrolls by itself. */
  fills?: boolean;
  children: ReactNode;
}

export function Detail({ title, actions, summary, views, fills, children }: DetailProps) {
  return (
    <section className="detail scroll" aria-label={title} tabIndex={0}>
      <div className="stack detail-summary">
        <div className="row">
          <h2 className="grow truncate" title={title}>
            {title}
          </h2>
          {actions}
        </div>
        {summary}
      </div>
      {views && <div className="toolbar">{views}</div>}
      {fills ? children : <div className="stack detail-content">{children}</div>}
    </section>
  );
}
