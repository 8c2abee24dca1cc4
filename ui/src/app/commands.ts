// Everything that the palette, the keyboard and the native menu can do. A page adds its own while it is open.
import type { LucideIcon } from "lucide-react";
import { useEffect } from "react";
import { reportProblem, toast } from "@/components";
import { createStore } from "@/lib/store";

export interface Command {
  /** Also the id of the native menu's item, where there is one. */
  id: string;
  title: string;
  icon: LucideIcon;
  /** A single key, or "Mod+" and a key, where Mod is Ctrl or ⌘. */
  keys?: string;
  disabledBecause?: string | null;
  run: () => unknown;
}

const groups = createStore<Record<string, Command[]>>({});

/** The page's commands come first. */
const inOrder = ({ app = [], ...pages }: Record<string, Command[]>) => [...Object.values(pages).flat(), ...app];

export const useAllCommands = () => inOrder(groups.use());

export function useCommands(group: string, commands: Command[]) {
  useEffect(() => {
    groups.set({ ...groups.get(), [group]: commands });
    return () => groups.set({ ...groups.get(), [group]: [] });
  }, [group, commands]);
}

export async function runCommand(command: Command) {
  if (command.disabledBecause) return toast(command.disabledBecause);
  try {
    await command.run();
  } catch (error) {
    reportProblem(error);
  }
}

export function runCommandById(id: string) {
  const command = inOrder(groups.get()).find((command) => command.id === id);
  if (command) void runCommand(command);
}

export function runCommandByKey(event: KeyboardEvent) {
  const modified = event.ctrlKey || event.metaKey;
  const typing = "input:not([type=checkbox]), textarea, select";
  if (event.altKey || event.repeat || (!modified && (event.target as Element).closest(typing))) return;
  const keys = `${modified ? "Mod+" : ""}${event.key.toUpperCase()}`;
  const command = inOrder(groups.get()).find((command) => command.keys === keys);
  if (!command) return;
  event.preventDefault();
  void runCommand(command);
}

export const keysInWords = (keys: string) => keys.replace("Mod+", navigator.userAgent.includes("Mac") ? "⌘" : "Ctrl ");
