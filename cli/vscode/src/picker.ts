// The chosen work-item in the status bar, and the box that chooses another.

import * as vscode from "vscode";
import type { Launch } from "./messages";
import { ask } from "./session";

export class WorkItemPicker implements vscode.Disposable {
  private readonly status = vscode.window.createStatusBarItem(vscode.StatusBarAlignment.Left);

  constructor() {
    this.status.command = "oclemu.chooseWorkItem";
    this.status.tooltip = "Choose another work-item";
  }

  async update(session: vscode.DebugSession): Promise<void> {
    const launch = await ask("launch", {}, session).catch(() => undefined);
    if (launch?.chosen) {
      this.status.text = `$(target) ${launch.kernel} (${launch.chosen.join(",")})`;
      this.status.show();
    } else {
      this.hide();
    }
  }

  async choose(): Promise<void> {
    const launch = await ask("launch", {});
    const item = await vscode.window.showInputBox({
      title: `Work-item of ${launch.kernel}`,
      prompt: `A global id, X[,Y[,Z]], ${range(launch)}`,
      value: launch.chosen?.join(","),
      validateInput: (text) => (isInside(text, launch) ? undefined : `Give an id ${range(launch)}`),
    });
    if (item !== undefined) {
      await ask("choose", { item });
    }
  }

  hide(): void {
    this.status.hide();
  }

  dispose(): void {
    this.status.dispose();
  }
}

function range({ offset, global }: Launch): string {
  return `from ${offset.join(",")} to ${global.map((size, axis) => (offset[axis] ?? 0) + size - 1).join(",")}`;
}

function isInside(text: string, { offset, global }: Launch): boolean {
  const id = text.split(/[\s,()]+/).filter(Boolean);
  const fits = (size: number, axis: number) => {
    const index = Number(id[axis] ?? 0) - (offset[axis] ?? 0);
    return index >= 0 && index < size;
  };
  const isNumber = (word: string) => /^(\d+|0x[\da-fA-F]+)$/.test(word);
  return id.length >= 1 && id.length <= 3 && id.every(isNumber) && global.every(fits);
}
