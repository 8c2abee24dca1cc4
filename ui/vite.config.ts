// Builds the UI into dist/, which the runtime serves and the desktop shell loads.
import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [react()],
  resolve: { tsconfigPaths: true },
  // The content security policy allows no data: addresses, so nothing may be inlined.
  build: { assetsInlineLimit: 0, reportCompressedSize: false },
});
