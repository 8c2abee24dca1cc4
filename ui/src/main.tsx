// The entry point of the page.
import "./styles/base.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { queries } from "./api/client";
import { keepStreamOpen } from "./api/stream";
import { App } from "./app/App";
import { notifyOfStops } from "./app/notifications";

void keepStreamOpen();
notifyOfStops();
createRoot(document.getElementById("root") as HTMLElement).render(
  <QueryClientProvider client={queries}>
    <App />
  </QueryClientProvider>,
);
