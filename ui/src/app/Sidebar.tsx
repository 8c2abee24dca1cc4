// The way to every page, with the newest studies and how each stands.
import { Gauge, List, Puzzle, Search, Settings, SquarePen } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { isTerminal } from "@/api/log";
import { inListOrder, useRuns, useUnapprovedPlans } from "@/features/studies/queries";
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
  const plans = useUnapprovedPlans();
  const open = plans.filter((plan) => !isTerminal(plan.status));
  const studies = inListOrder(plans, useRuns({}).runs ?? []).slice(0, open.length + RECENT);
  return (
    <nav className="sidebar" aria-label="Main">
      <div className="brand row">
        <img src={mark} alt="" width={19} height={19} />
        <span className="nav-label truncate">Scientific Agent</span>
      </div>
      <Item href="/" label="New study" icon={<SquarePen />} />
      <Item href="/studies" label="Studies" icon={<List />} />
      <button type="button" className="nav-item" title="Search" onClick={() => runCommandById("command-palette")}>
        <Search />
        <span className="nav-label truncate">Search</span>
        <kbd className="push">{keysInWords("Mod+K")}</kbd>
      </button>
      <div className="sidebar-studies">
        {studies.length > 0 && <h2>Recent</h2>}
        {studies.map((study) => {
          const [href, label] =
            "request" in study
              ? [`/plans/${study.plan_id}`, study.request]
              : [`/runs/${study.run_id}`, study.objective];
          return <Item key={href} href={href} label={label} icon={<StatusIcon of={study} />} />;
        })}
      </div>
      <MachineItem />
      <Item href="/benchmarks" label="Benchmarks" icon={<Gauge />} />
      <Item href="/plugins" label="Plugins" icon={<Puzzle />} />
      <Item href="/settings" label="Settings" icon={<Settings />} />
    </nav>
  );
}
