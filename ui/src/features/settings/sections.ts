// The pages of Settings, in the order of their menu. Each is loaded when it is first opened.
import { ChartColumn, Globe, type LucideIcon, Palette, Plug } from "lucide-react";
import { type ComponentType, lazy } from "react";

interface SettingsSection {
  /** The last part of the address. */
  name: string;
  title: string;
  icon: LucideIcon;
  Content: ComponentType;
}

export const SECTIONS: SettingsSection[] = [
  { name: "providers", title: "Providers", icon: Plug, Content: lazy(() => import("../providers/Providers")) },
  { name: "network", title: "Network", icon: Globe, Content: lazy(() => import("../network/Network")) },
  { name: "usage", title: "Usage", icon: ChartColumn, Content: lazy(() => import("../usage/Usage")) },
  { name: "appearance", title: "Appearance", icon: Palette, Content: lazy(() => import("./Appearance")) },
];
