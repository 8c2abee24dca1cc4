// The panes of a Control Room. Each has an address, and a digit that opens it.
import { PanelTop } from "lucide-react";
import { Link, useLocation } from "wouter";
import { useCommands } from "@/app/commands";
import "./room.css";

interface TabsProps {
  base: string;
  panes: { name: string; title: string }[];
  current: string;
}

export function Tabs({ base, panes, current }: TabsProps) {
  const [, navigate] = useLocation();
  useCommands(
    "panes",
    panes.map(({ name, title }, index) => ({
      id: `pane-${name}`,
      title: `Show ${title}`,
      icon: PanelTop,
      keys: String(index + 1),
      run: () => navigate(`${base}/${name}`),
    })),
  );
  return (
    <nav className="tabs" aria-label="Panes">
      {panes.map(({ name, title }) => (
        <Link key={name} href={`${base}/${name}`} aria-current={name === current && "page"}>
          {title}
        </Link>
      ))}
    </nav>
  );
}
