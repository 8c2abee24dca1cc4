// Numbers, sizes and times as people read them. The locale is fixed: a system's may be "C", which Intl refuses.

const LOCALE = "en-GB";
const whole = new Intl.NumberFormat(LOCALE, { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat(LOCALE, { timeStyle: "medium" });
const calendar = new Intl.DateTimeFormat(LOCALE, { dateStyle: "medium", timeStyle: "short" });
const day = new Intl.DateTimeFormat(LOCALE, { dateStyle: "medium" });

export const formatCount = (count: number) => whole.format(count);
export const formatCompact = (count: number) => (count < 10_000 ? whole.format(count) : short.format(count));
export const formatClock = (time: string | number) => clock.format(new Date(time));
export const formatDate = (time: string | number) => calendar.format(new Date(time));

export const plural = (count: number, noun: string) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Four significant digits, as in reports. A whole number, such as a count, stays whole. */
export function formatScore(value: number) {
  const magnitude = Math.abs(value);
  if (Number.isInteger(value) && magnitude < 1e7) return magnitude === 0 ? "0" : String(value);
  if (magnitude < 1e-4 || magnitude >= 1e7) return value.toExponential(3);
  return value.toFixed(Math.max(0, 3 - Math.floor(Math.log10(magnitude))));
}

/** With as many more digits as it takes to show which side of the threshold it is on. */
export function formatBeside(value: number, threshold: number) {
  let text = formatScore(value);
  for (let digits = 5; Math.sign(Number(text) - threshold) !== Math.sign(value - threshold); digits++) {
    text = value.toPrecision(digits);
  }
  return text;
}

/** An unknown price is never shown as zero, and a tiny one never as nothing. */
export function formatCost(dollars: number | null | undefined) {
  if (dollars == null) return "unavailable";
  if (dollars > 0 && dollars < 0.0001) return "< $0.0001";
  return `$${dollars.toFixed(dollars > 0 && dollars < 0.01 ? 4 : 2)}`;
}

export function formatBytes(bytes: number) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const value = bytes / 1024 ** power;
  return `${value.toFixed(power > 0 && value < 10 ? 1 : 0)} ${units[power]}`;
}

export function formatDuration(milliseconds: number) {
  if (milliseconds < 999.5) return `${Math.max(0, Math.round(milliseconds))} ms`;
  if (milliseconds < 9950) return `${(milliseconds / 1000).toFixed(1)} s`;
  const seconds = Math.round(milliseconds / 1000);
  if (seconds < 60) return `${seconds} s`;
  const pair = (large: string, small: number, unit: string) => (small ? `${large} ${small} ${unit}` : large);
  if (seconds < 3600) return pair(`${Math.floor(seconds / 60)} min`, seconds % 60, "s");
  return pair(`${Math.floor(seconds / 3600)} h`, Math.floor(seconds / 60) % 60, "min");
}

export function formatAge(time: string | number, now: number) {
  const minutes = Math.floor((now - new Date(time).getTime()) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return day.format(new Date(time));
}

/** `MINIMAL_EXAMPLE` and `model_calls` become "Minimal example" and "Model calls". */
export function inWords(name: string) {
  const words = name.replaceAll("_", " ").toLowerCase();
  return words.charAt(0).toUpperCase() + words.slice(1);
}
