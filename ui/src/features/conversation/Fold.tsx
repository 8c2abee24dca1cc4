// One line that opens to its detail. What is folded away is not rendered, so a long conversation stays light.
import { ChevronRight, type LucideIcon } from "lucide-react";
import { type ReactNode, useState } from "react";

interface FoldProps {
  icon: LucideIcon;
  title: string;
  /** Follows the title, and gives way first where there is no room. */
  hint?: string;
  badge?: ReactNode;
  children: ReactNode;
}

export function Fold({ icon: Icon, title, hint, badge, children }: FoldProps) {
  const [open, setOpen] = useState(false);
  return (
    <details className="fold" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary className="row">
        <ChevronRight className="fold-mark" />
        <Icon />
        <span className="truncate fold-title">{title}</span>
        <span className="grow truncate mono">{hint}</span>
        {badge}
      </summary>
      {open && <div className="stack fold-content">{children}</div>}
    </details>
  );
}
