// The frame of the window, and which page each address shows.
import {
  Compass,
  Gauge,
  Keyboard,
  List,
  Moon,
  PackageOpen,
  Puzzle,
  Search,
  Server,
  Settings as SettingsIcon,
  SquarePen,
} from "lucide-react";
import { lazy, useEffect, useState } from "react";
import { Link, Route, Switch, useLocation } from "wouter";
import { link } from "@/api/stream";
import { Empty, Page, Toasts } from "@/components";
import { Create } from "@/features/create/Create";
import { type RoomAddress, RunRoom } from "@/features/room/RunRoom";
import { Settings } from "@/features/settings/Settings";
import { SECTIONS } from "@/features/settings/sections";
import { Studies } from "@/features/studies/Studies";
import { platform } from "@/platform";
import { Boundary } from "./Boundary";
import { ConnectionBanner, Gate } from "./Connection";
import { runCommandById, runCommandByKey, useCommands } from "./commands";
import { moveInList } from "./listKeys";
import { MachineBar, MachineDialog } from "./Machine";
import { Palette } from "./Palette";
import { Shortcuts } from "./Shortcuts";
import { Sidebar } from "./Sidebar";
import { THEMES, theme } from "./theme";
import "./app.css";

const ConversationRoom = lazy(() => import("@/features/conversation/ConversationRoom"));
const Plugins = lazy(() => import("@/features/plugins/Plugins"));
const Benchmarks = lazy(() => import("@/features/benchmarks/Benchmarks"));
const BenchmarkReport = lazy(() => import("@/features/benchmarks/BenchmarkReport"));
const OpenCrate = lazy(() => import("@/features/export/OpenCrate"));
const Compare = lazy(() => import("@/features/studies/Compare"));

export function App() {
  const { everOpened, error } = link.use();
  return everOpened ? <Frame /> : <Gate error={error} />;
}

function Frame() {
  const [path] = useLocation();
  return (
    <div className="app">
      <Sidebar />
      <main>
        <MachineBar />
        <ConnectionBanner />
        <Boundary key={path.split("/", 3).join("/")}>
          <Switch>
            <Route path="/" component={Create} />
            <Route path="/studies" component={Studies} />
            <Route path="/plugins">{() => <Plugins />}</Route>
            <Route path="/benchmarks">{() => <Benchmarks />}</Route>
            <Route path="/benchmarks/:id">{({ id }) => <BenchmarkReport id={id} />}</Route>
            <Route path="/crate">{() => <OpenCrate />}</Route>
            <Route path="/compare/:left/:right">{(ids) => <Compare {...ids} />}</Route>
            <Route<RoomAddress> path="/plans/:id/:pane?/:item?">{(address) => <ConversationRoom {...address} />}</Route>
            <Route<RoomAddress> path="/runs/:id/:pane?/:item?">{(address) => <RunRoom {...address} />}</Route>
            <Route path="/settings/:section?">{({ section }) => <Settings section={section} />}</Route>
            <Page title="Not found">
              <Empty icon={Compass} title="There is no page at this address">
                <Link href="/studies" className="button plain">
                  Go to the studies
                </Link>
              </Empty>
            </Page>
          </Switch>
        </Boundary>
      </main>
      <AppCommands />
      <Toasts />
    </div>
  );
}

/** The commands that work on every page, and the keys and menu that run commands. */
function AppCommands() {
  const [path, navigate] = useLocation();
  const [dialog, setDialog] = useState<"palette" | "shortcuts" | "machine">();
  const close = () => setDialog(undefined);
  const focusSearch = () => document.querySelector<HTMLElement>("main input[type=search]")?.focus();

  useCommands("app", [
    { id: "new-study", title: "New conversation", icon: SquarePen, keys: "C", run: () => navigate("/") },
    { id: "studies", title: "Go to the studies", icon: List, keys: "S", run: () => navigate("/studies") },
    { id: "plugins", title: "Go to the plugins", icon: Puzzle, run: () => navigate("/plugins") },
    { id: "benchmarks", title: "Go to the benchmarks", icon: Gauge, run: () => navigate("/benchmarks") },
    { id: "open-crate", title: "Open a crate", icon: PackageOpen, run: () => navigate("/crate") },
    { id: "settings", title: "Settings", icon: SettingsIcon, keys: "Mod+,", run: () => navigate("/settings") },
    { id: "machine", title: "Machine and sign-in", icon: Server, run: () => setDialog("machine") },
    { id: "command-palette", title: "Command palette", icon: Search, keys: "Mod+K", run: () => setDialog("palette") },
    { id: "search", title: "Search this page", icon: Search, keys: "/", run: focusSearch },
    { id: "shortcuts", title: "Keyboard shortcuts", icon: Keyboard, keys: "?", run: () => setDialog("shortcuts") },
    ...SECTIONS.map(({ name, title, icon }) => ({
      id: name,
      title: `Settings: ${title}`,
      icon,
      run: () => navigate(`/settings/${name}`),
    })),
    ...THEMES.map(({ value, label }) => ({
      id: `theme-${value}`,
      title: `Theme: ${label}`,
      icon: Moon,
      run: () => theme.set(value),
    })),
  ]);

  // The native menu can change the page under an open dialog.
  useEffect(() => void (path && setDialog(undefined)), [path]);
  useEffect(() => platform.shell?.onMenu(runCommandById), []);
  useEffect(() => platform.shell?.onRoute((route) => navigate(route)), [navigate]);
  useEffect(() => {
    function onKey(event: KeyboardEvent) {
      // The key's target does not tell: the focus falls to the body when a dialog's focused control goes.
      if (!document.querySelector("dialog[open]")) moveInList(event) || runCommandByKey(event);
      else if (event.ctrlKey || event.metaKey) runCommandByKey(event);
    }
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);

  if (dialog === "palette") return <Palette onClose={close} />;
  if (dialog === "machine") return <MachineDialog onClose={close} />;
  return dialog === "shortcuts" && <Shortcuts onClose={close} />;
}
