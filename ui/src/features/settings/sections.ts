// The pages of Settings, in the order of their menu. Each is loaded when it is first opened.
import {
  BookOpen,
  Cable,
  ChartColumn,
  Cpu,
  EyeOff,
  Globe,
  HardDrive,
  Info,
  type LucideIcon,
  Palette,
  Plug,
  ScrollText,
  Shield,
  Stethoscope,
} from "lucide-react";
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
  { name: "papers", title: "Papers", icon: BookOpen, Content: lazy(() => import("../papers/Papers")) },
  { name: "mcp", title: "MCP", icon: Cable, Content: lazy(() => import("../mcp/Mcp")) },
  { name: "network", title: "Network", icon: Globe, Content: lazy(() => import("../network/Network")) },
  { name: "usage", title: "Usage", icon: ChartColumn, Content: lazy(() => import("../usage/Usage")) },
  { name: "execution", title: "Execution", icon: Cpu, Content: lazy(() => import("./Execution")) },
  { name: "sandbox", title: "Sandbox", icon: Shield, Content: lazy(() => import("./Sandbox")) },
  { name: "privacy", title: "Privacy", icon: EyeOff, Content: lazy(() => import("./Privacy")) },
  { name: "recipes", title: "Recipes", icon: ScrollText, Content: lazy(() => import("../attachments/Recipes")) },
  { name: "storage", title: "Storage", icon: HardDrive, Content: lazy(() => import("../operations/Storage")) },
  { name: "appearance", title: "Appearance", icon: Palette, Content: lazy(() => import("./Appearance")) },
  {
    name: "diagnostics",
    title: "Diagnostics",
    icon: Stethoscope,
    Content: lazy(() => import("../operations/Diagnostics")),
  },
  { name: "about", title: "About", icon: Info, Content: lazy(() => import("./About")) },
];
