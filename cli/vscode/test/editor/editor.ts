// VS Code itself, as code-server serves it to headless Chromium, with the packaged extension.

import assert from "node:assert/strict";
import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import puppeteer, { type Browser, type ElementHandle, type Frame, type KeyInput, type Page } from "puppeteer-core";
import { OCLEMU } from "../paths";

const CODE_SERVER = process.env.CODE_SERVER ?? "code-server";
const EXTENSION = join(__dirname, "../../..");
const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 60_000);

const SETTINGS = {
  "oclemu.path": OCLEMU,
  "python.defaultInterpreterPath": "/usr/bin/python3",
  "remote.autoForwardPorts": false,
  "workbench.startupEditor": "none",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.reduceMotion": "on",
  "workbench.editor.enablePreview": false,
  "chat.disableAIFeatures": true,
  "git.enabled": false,
  "editor.minimap.enabled": false,
  "editor.cursorBlinking": "solid",
  "extensions.ignoreRecommendations": true,
  "editor.quickSuggestions": { other: "off" },
  "debug.openDebug": "openOnSessionStart",
  "debug.internalConsoleOptions": "openOnSessionStart",
  "debug.console.acceptSuggestionOnEnter": "off",
  "window.dialogStyle": "custom",
  "files.autoSave": "off",
};

/** Waits until `read` gives something that matches. */
export async function until(read: () => Promise<string | undefined>, wanted: RegExp): Promise<string> {
  let last = "";
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await setTimeout(250)) {
    last = (await read().catch(() => undefined)) ?? "";
    if (wanted.test(last)) {
      break;
    }
  }
  assert.match(last, wanted);
  return last;
}

export class Editor {
  private constructor(
    readonly page: Page,
    readonly workspace: string,
    /** For commands that the user would type in the editor's terminal. */
    readonly env: NodeJS.ProcessEnv,
    readonly close: () => Promise<void>,
  ) {}

  static async start(fill: (workspace: string) => void): Promise<Editor> {
    const home = mkdtempSync(join(tmpdir(), "oclemu-editor-"));
    const workspace = join(home, "work space");
    mkdirSync(join(workspace, ".vscode"), { recursive: true });
    mkdirSync(join(home, "data/User"), { recursive: true });
    writeFileSync(join(home, "data/User/settings.json"), JSON.stringify(SETTINGS));
    fill(workspace);
    // code-server needs the Node that comes with it.
    const PATH = [dirname(CODE_SERVER), process.env.PATH].join(":");
    const env = { ...process.env, PATH, XDG_STATE_HOME: home, XDG_CONFIG_HOME: home, EXTENSIONS_GALLERY: "{}" };
    const folders = ["--user-data-dir", join(home, "data"), "--extensions-dir", join(home, "extensions")];
    const vsix = readdirSync(EXTENSION).find((name) => name.endsWith(".vsix"))!;
    execFileSync(CODE_SERVER, [...folders, "--install-extension", join(EXTENSION, vsix)], { env });
    const off = ["telemetry", "update-check", "workspace-trust", "proxy"].map((name) => `--disable-${name}`);
    const flags = [...folders, ...off, "--auth", "none", "--bind-addr", "127.0.0.1:0"];
    const server = spawn(CODE_SERVER, flags, { env, detached: true, stdio: ["ignore", "pipe", "ignore"] });
    const endServer = () => process.kill(-server.pid!, "SIGKILL");
    process.once("exit", endServer);
    const [address, browser] = await Promise.all([addressOf(server), startBrowser()]);
    const page = await browser.newPage();
    page.setDefaultTimeout(5 * PATIENCE_MS);
    await page.goto(`${address}?folder=${encodeURIComponent(workspace)}`);
    await page.waitForSelector(".explorer-item");
    page.setDefaultTimeout(PATIENCE_MS);
    return new Editor(page, workspace, env, async () => {
      await browser.close();
      process.off("exit", endServer);
      const ended = once(server, "exit");
      endServer();
      await ended;
      rmSync(home, { recursive: true, force: true, maxRetries: 5 });
    });
  }

  /** Keeps a picture, if SCREENSHOTS names a folder. */
  async screenshot(name: string): Promise<void> {
    if (process.env.SCREENSHOTS) {
      const path = `${process.env.SCREENSHOTS}/${name.replace(/\W+/g, "-").slice(0, 40)}`;
      await this.page.screenshot({ path: `${path}.png` });
      writeFileSync(`${path}.html`, await this.page.content());
    }
  }

  /** The text of all that matches, a line for each. */
  text(selector: string, within: Page | Frame = this.page): Promise<string> {
    return within.$$eval(selector, (all) => all.map((it) => it.textContent.replace(/\s+/g, " ")).join("\n"));
  }

  shows(selector: string, wanted: RegExp): Promise<string> {
    return until(() => this.text(selector), wanted);
  }

  async find(selector: string, wanted: RegExp): Promise<ElementHandle> {
    await this.shows(selector, new RegExp(wanted, "m"));
    const matching = (selector: string, source: string) =>
      [...document.querySelectorAll(selector)].find((it) => new RegExp(source).test(it.textContent.replace(/\s+/g, " ")));
    return (await this.page.waitForFunction(matching, {}, selector, wanted.source)) as ElementHandle;
  }

  /** Such as `Control+Shift+F5`. */
  async press(chord: string): Promise<void> {
    const keys = chord.split("+") as KeyInput[];
    for (const key of keys) await this.page.keyboard.down(key);
    for (const key of keys.reverse()) await this.page.keyboard.up(key);
  }

  /** Types in the quick input that is open, and accepts it once its first row is the right one. */
  async pick(text: string, row?: RegExp): Promise<void> {
    await this.page.waitForFunction(() => document.activeElement?.closest(".quick-input-box"));
    await this.press("Control+KeyA");
    await this.page.keyboard.sendCharacter(text);
    await (row ? this.shows(".quick-input-list .focused", row) : setTimeout(200));
    await this.press("Enter");
  }

  /** Keys go astray while the heat map has the focus. */
  leaveWebview(): Promise<void> {
    return this.page.click(".part.statusbar", { offset: { x: 800, y: 10 } });
  }

  async command(title: string): Promise<void> {
    await this.leaveWebview();
    await this.press("F1");
    await this.pick(`>${title}`, new RegExp(`^${title}`));
  }

  async open(file: string, line = 1): Promise<void> {
    await this.command("Go to File");
    await this.pick(`${file}:${line}`, new RegExp(`^${file}`));
    await this.shows(".editor-group-container.active .tab.active", new RegExp(file));
    await this.shows("[id='status.editor.selection']", new RegExp(`Ln ${line},`));
  }

  async breakAt(file: string, line: number): Promise<void> {
    await this.open(file, line);
    await this.press("F9");
  }

  async debug(configuration: string): Promise<void> {
    await this.command("Debug: Select and Start Debugging");
    await this.pick(`debug ${configuration}`, new RegExp(`^${configuration}`));
  }

  /**
   * Waits until the editor marks this line as the stop, as in `reduce.cl 8`. The arrow in the margin
   * comes once that session takes the keys, which is up to a second later if another had them.
   */
  stopsAt(place: RegExp): Promise<string> {
    const read = () => {
      const group = document.querySelector(".cgmr.codicon-debug-stackframe")?.closest(".editor-group-container");
      const mark = group?.querySelector(".view-overlays .debug-top-stack-frame-line");
      const rows = [...(group?.querySelectorAll<HTMLElement>(".margin-view-overlays > div") ?? [])];
      const line = rows.find((row) => row.style.top === mark?.parentElement?.style.top)?.textContent;
      return `${group?.querySelector(".tab.active .label-name")?.textContent} ${line}`;
    };
    return until(() => this.page.evaluate(read), place);
  }

  async selectFrame(frame: RegExp): Promise<void> {
    for (const pane of ["Watch", "Breakpoints"]) {
      await (await this.page.$(`.pane-header.expanded[aria-label^='${pane}']`))?.click({ offset: { x: 60, y: 10 } });
    }
    const session = await this.page.$(".debug-call-stack .monaco-list-row[data-index='0'] .monaco-tl-twistie.collapsed");
    await session?.click();
    const thread = await this.find(".debug-call-stack .monaco-list-row", /work-item \(0,0,0\)/);
    await (await thread.$(".monaco-tl-twistie.collapsed"))?.click();
    await (await this.find(".debug-call-stack .stack-frame", frame)).click({ offset: { x: 10, y: 10 } });
  }

  /** Waits until the selected frame lies under this thread. */
  highlights(thread: RegExp): Promise<string> {
    const above = (row: Element) =>
      row.parentElement?.querySelector(`[data-index='${Number(row.getAttribute("data-index")) - 1}']`)?.textContent;
    return until(() => this.page.$eval(".debug-call-stack .selected", above), thread);
  }

  chose(item: string): Promise<string> {
    return this.shows(".statusbar-item[id^='oclemu']", new RegExp(`\\(${item}\\)`));
  }

  async choose(item: string): Promise<void> {
    await this.command("oclemu: Choose Work-item");
    await this.page.waitForSelector(".quick-input-title::-p-text(Work-item of)");
    await this.pick(item);
  }

  prints(wanted: RegExp): Promise<string> {
    return this.shows(".repl .monaco-list-row", wanted);
  }

  async enter(line: string): Promise<void> {
    await this.page.click(".repl-input-wrapper");
    await this.page.keyboard.sendCharacter(line);
    await this.press("Enter");
  }

  /** Unfolds a row of the Variables view, unless it is unfolded. */
  async unfold(row: RegExp): Promise<void> {
    const twistie = await (await this.variable(row)).$(".monaco-tl-twistie.collapsed");
    await twistie?.click();
  }

  async fold(row: RegExp): Promise<void> {
    await (await (await this.variable(row)).$(".monaco-tl-twistie:not(.collapsed)"))?.click();
  }

  variable(row: RegExp): Promise<ElementHandle> {
    return this.find(".debug-variables .monaco-list-row", row);
  }

  async menu(row: RegExp, entry: string): Promise<void> {
    await (await this.variable(row)).click({ button: "right", offset: { x: 60, y: 10 } });
    const item = await this.find(".monaco-menu .action-label", new RegExp(`^${entry}`));
    // A menu ignores the mouse for its first moment.
    await setTimeout(300);
    await item.click();
  }

  /** Ends the session, and forgets its breakpoints and editors. */
  async reset(): Promise<void> {
    await this.press("Escape");
    if (await this.isDebugging()) {
      await this.leaveWebview();
      await this.press("Shift+F5");
      await this.ends();
    }
    if (await this.page.$(".tab.dirty")) {
      await this.command("File: Revert File");
    }
    if (await this.page.$(".tab")) {
      await this.command("Remove All Breakpoints");
      await this.command("View: Close All Editor Groups");
    }
  }

  async isDebugging(): Promise<boolean> {
    return (await this.page.$(".debug-call-stack .monaco-list-row")) !== null;
  }

  async ends(): Promise<void> {
    await until(async () => String(await this.isDebugging()), /false/);
  }
}

/** The heat map's page, inside its frames. */
export class Heat {
  constructor(private readonly editor: Editor) {}

  private async frame(): Promise<Frame> {
    let found: Frame | undefined;
    await until(async () => {
      for (const frame of this.editor.page.frames()) {
        found = (await frame.$("#cells").catch(() => null)) ? frame : found;
      }
      return String(found !== undefined);
    }, /true/);
    return found!;
  }

  /** Waits for a picture of an expression, with these lowest and highest values. */
  async draws(expression: string, range: RegExp): Promise<void> {
    const read = async () => {
      const frame = await this.frame();
      const typed = await frame.$eval("input", (input) => input.value);
      const scale = await this.editor.text("#figure:not([hidden]) #scale span, #notice:not(:empty)", frame);
      return typed === expression ? scale.replaceAll("\n", " to ") : `a map of ${typed}`;
    };
    await until(read, range);
  }

  async click(row: number, column: number): Promise<void> {
    const canvas = (await (await this.frame()).$("canvas#cells"))!;
    const size = await canvas.evaluate((it) => [it.clientWidth / it.width, it.clientHeight / it.height] as const);
    await canvas.click({ offset: { x: (column + 0.5) * size[0], y: (row + 0.5) * size[1] } });
  }
}

async function addressOf(server: ChildProcess): Promise<string> {
  for await (const line of createInterface(server.stdout!)) {
    const address = /listening on (http\S+)/.exec(line)?.[1];
    if (address) {
      server.stdout!.resume();
      return address;
    }
  }
  throw new Error("code-server has not started");
}

function startBrowser(): Promise<Browser> {
  const args = ["--no-sandbox", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  const defaultViewport = { width: 1400, height: 1100 };
  return puppeteer.launch({ executablePath: "/usr/bin/chromium", args, pipe: true, defaultViewport, timeout: 0 });
}
