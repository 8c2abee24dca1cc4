// Markup in a request, a file name, a model's reply, a job's output or an SVG stays text, and loads nothing.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { answer, ask, cell, csv, openControlRoom, question, said, study, turn, WAVE_PREDICTION } from "./conversing";
import { button, expect, openPane, status, test } from "./fixtures";
import { WAVE_CSV, waveScript } from "./wave";

test("markup stays inert on every page", async ({ page, runtime, provider }) => {
  const reached: string[] = [];
  const listener = createServer((request, reply) => reply.end(void reached.push(request.url ?? "")));
  await once(listener.listen(0, "127.0.0.1").unref(), "listening");
  const url = `http://127.0.0.1:${(listener.address() as AddressInfo).port}`;
  page.on("dialog", (dialog) => {
    reached.push("a script");
    void dialog.dismiss();
  });

  const markup = `<img id="planted" src="${url}/img" onerror="alert(1)"><script>alert(1)</script>`;
  const files = {
    "readme.md": `${markup}\n\n![remote](${url}/markdown) [press](javascript:alert(1))`,
    "page.html": markup,
    "table.csv": `name\n"${markup.replaceAll('"', '""')}"\n`,
    "drawing.svg": `<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40" onload="alert(1)">
      <script>fetch("${url}/script")</script><image href="${url}/image" width="9" height="9"/></svg>`,
  };
  const writes = `
import json
for name, text in ${JSON.stringify(files)}.items():
    open("outputs/" + name, "w").write(text)
print(${JSON.stringify(markup)})
open("progress.jsonl", "a").write(json.dumps({"message": ${JSON.stringify(markup)}}) + "\\n")`;
  await runtime.addProvider(provider);
  await provider.queue(
    turn(files["readme.md"], question(markup), cell(`print(${JSON.stringify(markup)})`), study(WAVE_PREDICTION)),
    // An answer goes back to the model for its numbers and its missing figure, and is then shown as it is.
    ...Array(3).fill(turn(answer(files["readme.md"], { parts: [{ asked: markup, answered: false }] }))),
    { answer: { approach: `${markup} ![remote](${url}/approach)`, script: waveScript(5, writes) } },
  );
  const main = page.getByRole("main");
  async function expectAsText(text = markup) {
    await expect(main).toContainText(text);
    await expect(page.locator("#planted, main script, main [onerror], a[href^=javascript]")).toHaveCount(0);
  }

  const name = "<img id=planted src=x onerror=alert(1)>.csv";
  await ask(page, markup, csv(name, WAVE_CSV));
  await expect(page.getByRole("region", { name: "Awaiting input" })).toContainText(markup);
  await expectAsText("id=planted src=x onerror=alert(1)");
  await button(page, "Continue with reasonable defaults").click();
  await button(page, "Approve and run").click();
  await expect(status(page)).toHaveText("Answered");
  await said(page).locator("summary", { hasText: "Code" }).click();
  await expect(said(page).locator(".text-block")).toContainText(markup);
  await expect(page.getByRole("region", { name: "Answer" }).getByRole("article")).toContainText('<img id="planted"');
  await expectAsText();
  await openControlRoom(page);
  await expect(status(page)).toHaveText("Success");

  for (const [pane, content] of Object.entries({
    Timeline: page.getByRole("list", { name: "Events" }),
    Jobs: page.getByRole("log"),
    "Model calls": page.getByRole("region", { name: /Draft/ }),
    Candidates: page.getByRole("list", { name: "Candidates" }),
    Report: page.getByRole("article"),
  })) {
    await openPane(page, pane);
    await expect(content).toContainText(markup);
    await expectAsText();
  }
  await openPane(page, "Artifacts");
  for (const file of Object.keys(files)) {
    await page.getByRole("list", { name: "Artifacts" }).getByRole("link", { name: file }).first().click();
    const preview = page.getByRole("region", { name: file });
    if (file.endsWith(".svg"))
      await expect(preview.getByRole("img", { name: file })).toHaveJSProperty("naturalWidth", 40);
    else await expect(preview).toContainText(markup);
    await expectAsText();
  }
  await page.getByRole("link", { name: "Studies" }).click();
  await expectAsText();
  expect(reached).toEqual([]);

  await test.step("and if some did get into the page, the policy would stop it", async () => {
    page.removeAllListeners("console");
    const refused = await page.evaluate(
      (markup) =>
        new Promise((resolve) => {
          const directives = new Set<string>();
          document.addEventListener("securitypolicyviolation", ({ effectiveDirective }) => {
            if (directives.add(effectiveDirective).size === 2) resolve([...directives].sort());
          });
          document.body.insertAdjacentHTML("beforeend", markup);
        }),
      markup,
    );
    expect(refused).toEqual(["img-src", "script-src-attr"]);
    expect(reached).toEqual([]);
  });
});
