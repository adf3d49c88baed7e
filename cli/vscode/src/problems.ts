// Runs `oclemu lsp`, which fills the Problems view, and starts it again when a setting changes.

import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";
import { buildOptions, checkInstalled, program } from "./program";
import { reason } from "./session";

export class Problems implements vscode.Disposable {
  private client?: LanguageClient;
  private readonly watcher = vscode.workspace.onDidChangeConfiguration((change) => {
    if (change.affectsConfiguration("oclemu")) {
      this.start();
    }
  });

  constructor() {
    this.start();
  }

  dispose(): void {
    this.watcher.dispose();
    void this.client?.dispose();
  }

  private start(): void {
    this.restart().catch((error) => vscode.window.showWarningMessage(reason(error)));
  }

  private async restart(): Promise<void> {
    await this.client?.dispose().catch(() => undefined);
    await checkInstalled();
    const server = { command: program(), args: ["lsp", ...buildOptions()] };
    const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "opencl" }));
    this.client = new LanguageClient("oclemu", server, { documentSelector });
    await this.client.start();
  }
}
