// Saving what a route gives as a file of the user's.
import { toast } from "@/components";
import { platform } from "@/platform";

/** Resolves to the file's path, where the platform knows it. */
export async function save(route: string, name: string) {
  const path = await platform.saveDownload(`/api/v1${route}`, name.split("/").at(-1) ?? name);
  if (path) toast(`Saved to ${path}`);
  return path;
}
