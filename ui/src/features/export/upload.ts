// Sends a crate as the body of a request. The browser streams it from its disk.
export const withCrate = (file: File, signal?: AbortSignal) => ({
  body: "",
  bodySerializer: () => file,
  headers: { "Content-Type": "application/octet-stream" },
  signal,
});
