// The oclemu program, and the user's settings for it.

import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";

const settings = () => vscode.workspace.getConfiguration("oclemu");

/** The user's choice, else the binary that a released extension has inside, else the one on the PATH. */
export function program(): string {
  const inside = join(__dirname, "../bin", process.platform === "win32" ? "oclemu.exe" : "oclemu");
  return settings().get("path", "") || (existsSync(inside) ? inside : "oclemu");
}

/** The words that give the user's build options to a command. */
export function buildOptions(): string[] {
  const root = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath ?? ".";
  const options = settings().get("buildOptions", "").replaceAll("${workspaceFolder}", () => root);
  return options ? ["--build-options", options] : [];
}

export function run(args: string[], cwd?: string): Promise<{ stdout: string }> {
  return promisify(execFile)(program(), args, { cwd });
}

export async function checkInstalled(): Promise<void> {
  await run(["--version"]).catch(() => {
    throw new Error(`Cannot run "${program()}". Install oclemu, or give its path in the setting oclemu.path.`);
  });
}
