// The panel that holds the heat map, and its traffic with the adapter.

import * as vscode from "vscode";
import type { FromView, GridRequest, Query, ToView } from "./messages";
import { page } from "./page";
import { activeSession, ask, reason, selectedFrame } from "./session";

/** What the context menu of the Variables view passes to a command. */
export interface ClickedVariable {
  container?: { variablesReference?: number };
  variable?: { evaluateName?: string };
}

export class HeatMap implements vscode.Disposable {
  private panel?: vscode.WebviewPanel;
  /** Once it has been drawn, it names the function whose frame it is drawn in at each stop. */
  private request: GridRequest = { expression: "" };
  /** Counts requests, so that a slow answer does not replace a newer one. */
  private asked = 0;

  constructor(private readonly root: vscode.Uri) {}

  async show(clicked?: ClickedVariable): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    const expression = clicked?.variable?.evaluateName ?? editor?.document.getText(editor.selection);
    if (expression) {
      this.request = { expression, variablesReference: clicked?.container?.variablesReference, frameId: selectedFrame() };
    }
    this.panel ??= this.createPanel();
    this.panel.reveal();
    await this.refresh();
  }

  async refresh(session?: vscode.DebugSession): Promise<void> {
    const [request, turn] = [this.request, ++this.asked];
    if (!this.panel?.visible) {
      return;
    }
    const query: Query = { expression: request.expression, over: request.over ?? "launch" };
    const message = await this.draw(request, session).catch((error): ToView => ({ kind: "notice", query, text: reason(error) }));
    if (turn !== this.asked) {
      return;
    }
    const { expression, over } = message.kind === "grid" ? message.query : request;
    this.request = { expression, over, function: message.kind === "grid" ? message.grid.function : request.function };
    await this.panel?.webview.postMessage(message);
  }

  /** Leaves the last picture when the session has ended. */
  freeze(): void {
    this.request.function = undefined;
    void this.panel?.webview.postMessage({ kind: "ended" } satisfies ToView);
  }

  dispose(): void {
    this.panel?.dispose();
  }

  private async draw(request: GridRequest, session?: vscode.DebugSession): Promise<ToView> {
    session ??= activeSession();
    await ask("stopAtEnd", { enabled: true }, session);
    if (!request.expression) {
      throw new Error("Type an expression to see its value in each work-item.");
    }
    const grid = await ask("grid", request, session);
    // A buffer of the host's can be drawn between launches.
    const chosen = await ask("launch", {}, session).then((launch) => launch.chosen, () => undefined);
    return { kind: "grid", query: { expression: request.expression, over: grid.over }, grid, chosen };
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
    panel.onDidDispose(() => {
      this.panel = undefined;
      ask("stopAtEnd", { enabled: false }).catch(() => undefined);
    });
    return panel;
  }

  private async receive(message: FromView): Promise<unknown> {
    switch (message.kind) {
      case "ready":
        return this.refresh();
      case "query":
        this.request = { ...message.query, frameId: selectedFrame() };
        return this.refresh();
      case "item":
        return ask("choose", { item: message.item.join(","), function: this.request.function });
      case "element":
        return ask("writer", { ...this.request, cell: message.cell, cells: message.cells });
    }
  }
}
