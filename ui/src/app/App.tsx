// The frame of the window, and which page each address shows.
import { Redirect, Route, Switch } from "wouter";
import { Toasts } from "@/components";
import { Settings } from "@/features/settings/Settings";
import "./app.css";

export function App() {
  return (
    <div className="app">
      <main>
        <Switch>
          <Route path="/settings/:section?">{({ section }) => <Settings section={section} />}</Route>
          <Redirect to="/settings" replace />
        </Switch>
      </main>
      <Toasts />
    </div>
  );
}
