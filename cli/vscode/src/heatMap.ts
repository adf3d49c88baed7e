// The panel that holds the heat map, and its traffic with the adapter.

import * as vscode from "vscode";
import type { FromView, Query, ToView } from "./messages";
import { page } from "./page";
import { choose, command, currentLaunch, grid, reason } from "./session";

/** What the context menu of the Variables view passes to a command. */
export interface ClickedVariable {
  variable?: { evaluateName?: string; indexedVariables?: number };
}

export class HeatMap implements vscode.Disposable {
  private panel?: vscode.WebviewPanel;
  private query: Query = { expression: "", over: "launch" };
  /** Counts requests, so that a slow answer does not replace a newer one. */
  private asked = 0;

  constructor(private readonly root: vscode.Uri) {}

  async show(clicked?: ClickedVariable): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    const expression = clicked?.variable?.evaluateName ?? editor?.document.getText(editor.selection);
    if (expression) {
      const { buffers } = await currentLaunch();
      const isBuffer = buffers.includes(expression) || Boolean(clicked?.variable?.indexedVariables);
      this.query = { expression, over: isBuffer ? "buffer" : "launch" };
    }
    this.panel ??= this.createPanel();
    this.panel.reveal();
    await this.refresh();
  }

  async refresh(): Promise<void> {
    const [query, turn] = [this.query, ++this.asked];
    if (!this.panel?.visible || !query.expression) {
      return this.say("Type an expression to see its value in each work-item.");
    }
    const message = await Promise.all([grid(query), currentLaunch()]).then(
      ([grid, launch]): ToView => ({ kind: "grid", query, grid, launch }),
      (error): ToView => ({ kind: "notice", query, text: reason(error) }),
    );
    if (turn === this.asked) {
      await this.panel?.webview.postMessage(message);
    }
  }

  say(text: string): void {
    void this.panel?.webview.postMessage({ kind: "notice", query: this.query, text } satisfies ToView);
  }

  dispose(): void {
    this.panel?.dispose();
  }

  private createPanel(): vscode.WebviewPanel {
    const options = { enableScripts: true, localResourceRoots: [this.root] };
    const panel = vscode.window.createWebviewPanel("oclemu.heatMap", "Heat map", vscode.ViewColumn.Beside, options);
    const { webview } = panel;
    const address = (folder: string) => webview.asWebviewUri(vscode.Uri.joinPath(this.root, folder)).toString();
    webview.html = page(address("view"), address("out/view"), webview.cspSource);
    webview.onDidReceiveMessage((message: FromView) =>
      this.receive(message).catch((error) => vscode.window.showErrorMessage(reason(error))),
    );
    panel.onDidDispose(() => (this.panel = undefined));
    return panel;
  }

  private receive(message: FromView): Promise<void> {
    switch (message.kind) {
      case "ready":
        return this.refresh();
      case "query":
        this.query = message.query;
        return this.refresh();
      case "item":
        return choose(message.item.join(","));
      case "element":
        return command(`why -go (${this.query.expression})[${message.index}]`);
    }
  }
}
