// The pages of Settings, in the order of their menu. Each is loaded when it is first opened.
import { type LucideIcon, Palette } from "lucide-react";
import { type ComponentType, lazy } from "react";

interface SettingsSection {
  /** The last part of the address. */
  name: string;
  title: string;
  icon: LucideIcon;
  Content: ComponentType;
}

export const SECTIONS: SettingsSection[] = [
  { name: "appearance", title: "Appearance", icon: Palette, Content: lazy(() => import("./Appearance")) },
];
