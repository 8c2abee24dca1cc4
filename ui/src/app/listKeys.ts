// The arrow keys move among a page's rows, which are the elements marked `data-row`.

/** A row marked `data-row="select"` is also chosen when it is reached. Returns whether the key was used. */
export function moveInList(event: KeyboardEvent) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const target = event.target as HTMLElement;
  if (!step || !(target === document.body || target.matches("[data-row], nav a, input[type=search]"))) return false;
  const rows = [...document.querySelectorAll<HTMLElement>("main [data-row]")];
  const current = rows.includes(target) ? rows.indexOf(target) : rows.findIndex((row) => row.ariaCurrent === "true");
  const next = current < 0 ? rows.at(step > 0 ? 0 : -1) : rows[current + step];
  if (!next) return false;
  event.preventDefault();
  next.focus();
  if (next.dataset.row === "select") next.click();
  return true;
}
