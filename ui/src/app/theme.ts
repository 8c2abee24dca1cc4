// Light, dark, or whichever the system prefers.
import { createStore } from "@/lib/store";

export const THEMES = [
  { value: "system", label: "System" },
  { value: "light", label: "Light" },
  { value: "dark", label: "Dark" },
];

export const theme = createStore(localStorage.getItem("theme") ?? "system");

document.documentElement.dataset.theme = theme.get();
theme.subscribe(() => {
  document.documentElement.dataset.theme = theme.get();
  localStorage.setItem("theme", theme.get());
});
