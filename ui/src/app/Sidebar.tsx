// The way to every page, with the newest conversations and how each stands.
import { Gauge, List, Puzzle, Search, Settings, SquarePen } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { isTerminal } from "@/api/log";
import { inListOrder, useConversations, useRuns } from "@/features/studies/queries";
import { StatusIcon } from "@/features/studies/Status";
import mark from "../../../icons/icon.svg";
import { keysInWords, runCommandById } from "./commands";
import { MachineItem } from "./Machine";

const RECENT = 12;

function Item({ href, label, icon }: { href: string; label: string; icon: ReactNode }) {
  const [path] = useLocation();
  const current = path === href || path.startsWith(`${href}/`);
  return (
    <Link href={href} className="nav-item" title={label} aria-current={current && "page"}>
      {icon}
      <span className="nav-label truncate">{label}</span>
    </Link>
  );
}

export function Sidebar() {
  const { conversations } = useConversations({});
  const open = conversations.filter((plan) => !isTerminal(plan.status));
  // The runs of a conversation are reached through it.
  const runs = useRuns({}).runs?.filter((run) => !run.plan_id) ?? [];
  return (
    <nav className="sidebar" aria-label="Main">
      <div className="brand row">
        <img src={mark} alt="" width={19} height={19} />
        <span className="nav-label truncate">Scientific Agent</span>
      </div>
      <Item href="/" label="New conversation" icon={<SquarePen />} />
      <Item href="/studies" label="Studies" icon={<List />} />
      <button type="button" className="nav-item" title="Search" onClick={() => runCommandById("command-palette")}>
        <Search />
        <span className="nav-label truncate">Search</span>
        <kbd className="push">{keysInWords("Mod+K")}</kbd>
      </button>
      <div className="sidebar-studies">
        {conversations.length > 0 && <h2>Conversations</h2>}
        {inListOrder(conversations)
          .slice(0, open.length + RECENT)
          .map((plan) => (
            <Item
              key={plan.plan_id}
              href={`/plans/${plan.plan_id}`}
              label={plan.request}
              icon={<StatusIcon of={plan} />}
            />
          ))}
        {runs.length > 0 && <h2>Written studies</h2>}
        {runs.slice(0, RECENT).map((run) => (
          <Item key={run.run_id} href={`/runs/${run.run_id}`} label={run.objective} icon={<StatusIcon of={run} />} />
        ))}
      </div>
      <MachineItem />
      <Item href="/benchmarks" label="Benchmarks" icon={<Gauge />} />
      <Item href="/plugins" label="Plugins" icon={<Puzzle />} />
      <Item href="/settings" label="Settings" icon={<Settings />} />
    </nav>
  );
}
