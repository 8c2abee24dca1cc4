// Packs a folder that was chosen in a browser. The runtime applies every rule again, and packs it anew.
import type { Problem } from "@/api/problem";

// These spare reading and sending what the runtime would drop or refuse.
const CLUTTER = new Set([".git", ".DS_Store", "__MACOSX", "Icon\r", "__pycache__", ".env"]);
const ENVIRONMENT_MARKS = ["pyvenv.cfg", "conda-meta"];
const MAX_FILES = 512;
const MAX_BYTES = 50 * 2 ** 20;

/** One shape for a dropped folder, which is listed on demand, and for the picker's flat list. */
export interface Folder {
  name: string;
  list(): Promise<(Folder | File)[]>;
}

export function limitProblem(message: string): Problem {
  return { code: "ATTACHMENT_LIMIT", message, hint: "Link it, which leaves it where it is." };
}

function unreadable(path: string): never {
  const message = `"${path}" cannot be read, or changed while it was read.`;
  throw { code: "ATTACHMENT_UNREADABLE", message, hint: "Check that you may read it, and attach it again." };
}

export function droppedFolder(folder: FileSystemDirectoryEntry): Folder {
  const open = (entry: FileSystemEntry) =>
    entry.isDirectory
      ? droppedFolder(entry as FileSystemDirectoryEntry)
      : new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject)).catch(() =>
          unreadable(entry.fullPath.slice(1)),
        );
  async function list() {
    const reader = folder.createReader();
    const entries: FileSystemEntry[] = [];
    // A call gives some of the entries, and none once all have been given.
    for (;;) {
      const some = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
      if (some.length === 0) return Promise.all(entries.map(open));
      entries.push(...some);
    }
  }
  return { name: folder.name, list };
}

/** `files` all have the same first `depth + 1` components. */
export function pickedFolder(files: File[], depth = 0): Folder {
  const component = (file: File | undefined, index: number) => file?.webkitRelativePath.split("/")[index];
  async function list() {
    const children: (Folder | File)[] = [];
    const folders = new Map<string | undefined, File[]>();
    for (const file of files) {
      const name = component(file, depth + 1);
      if (component(file, depth + 2) === undefined) children.push(file);
      else if (!folders.get(name)?.push(file)) folders.set(name, [file]);
    }
    return [...children, ...[...folders.values()].map((inside) => pickedFolder(inside, depth + 1))];
  }
  return { name: component(files[0], depth) ?? "folder", list };
}

export async function packFolder(root: Folder) {
  const contents: Record<string, Uint8Array> = {};
  const leftOut = new Set<string>();
  let [count, size] = [0, 0];
  async function add(children: (Folder | File)[], parent: string) {
    for (const child of children) {
      const path = `${parent}/${child.name}`;
      if (CLUTTER.has(child.name) || child.name.startsWith(".env.")) {
        leftOut.add(child.name.trimEnd());
      } else if (child.name.includes("\\")) {
        // In a ZIP, the runtime would take it for the end of a folder's name.
        const message = `The path "${path}" is unsafe: it holds a backslash.`;
        throw { code: "ATTACHMENT_UNSAFE", message, hint: "Rename the file, or leave it out." };
      } else if (child instanceof File) {
        size += child.size;
        if (++count > MAX_FILES) throw limitProblem(`"${path}" takes the folder past the limit of ${MAX_FILES} files.`);
        if (size > MAX_BYTES) throw limitProblem(`"${path}" takes the folder past the limit of 50 MiB.`);
        contents[path] = new Uint8Array(await child.arrayBuffer().catch(() => unreadable(path)));
      } else {
        const inside = await child.list();
        if (inside.some(({ name }) => ENVIRONMENT_MARKS.includes(name))) leftOut.add(child.name);
        else await add(inside, path);
      }
    }
  }
  await add(await root.list(), root.name);
  const { zipSync } = await import("fflate");
  return { zip: new Blob([zipSync(contents, { level: 0 })]), leftOut: [...leftOut] };
}
