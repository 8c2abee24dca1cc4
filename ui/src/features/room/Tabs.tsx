// The panes of a Control Room. Each has an address, and a digit that opens it.
import { PanelTop } from "lucide-react";
import { useEffect } from "react";
import { Link, useLocation, useSearch } from "wouter";
import { useCommands } from "@/app/commands";
import "./room.css";

interface TabsProps {
  base: string;
  panes: { name: string; title: string }[];
  current: string;
}

/** By a pane's path, the query that it last had, such as a timeline's filter. */
const lastQueries = new Map<string, string>();

export function Tabs({ base, panes, current }: TabsProps) {
  const [here, navigate] = useLocation();
  // The address's own, since the hook's is decoded.
  const query = useSearch() && location.search;
  useEffect(() => void lastQueries.set(here, query), [here, query]);
  function addressOf(name: string) {
    const path = `${base}/${name}`;
    return path + (path === here ? query : (lastQueries.get(path) ?? ""));
  }
  useCommands(
    "panes",
    panes.map(({ name, title }, index) => ({
      id: `pane-${name}`,
      title: `Show ${title}`,
      icon: PanelTop,
      keys: String(index + 1),
      run: () => navigate(addressOf(name)),
    })),
  );
  return (
    <nav className="tabs" aria-label="Panes">
      {panes.map(({ name, title }) => (
        <Link key={name} href={addressOf(name)} aria-current={name === current && "page"}>
          {title}
        </Link>
      ))}
    </nav>
  );
}
