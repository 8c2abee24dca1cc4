// The list of keys that work on the present page.
import { Dialog } from "@/components";
import { keysInWords, useAllCommands } from "./commands";

const OTHER_KEYS = [
  { title: "Move in a list", keys: "↑ ↓" },
  { title: "Send a form", keys: "Mod+Enter" },
];

export function Shortcuts({ onClose }: { onClose: () => void }) {
  return (
    <Dialog title="Keyboard shortcuts" onClose={onClose}>
      <ul className="stack tight">
        {[...useAllCommands(), ...OTHER_KEYS].map(
          ({ title, keys }) =>
            keys && (
              <li key={title} className="row">
                <span className="grow">{title}</span>
                <kbd>{keysInWords(keys)}</kbd>
              </li>
            ),
        )}
      </ul>
    </Dialog>
  );
}
