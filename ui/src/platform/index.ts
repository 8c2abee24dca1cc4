// Chooses the platform that the page runs on.
import { isTauri } from "@tauri-apps/api/core";
import { browser } from "./browser";
import { desktop } from "./desktop";

export const platform = isTauri() ? desktop : browser;
