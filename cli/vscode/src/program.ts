// The oclemu program, and the user's settings for it.

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import * as vscode from "vscode";

const settings = () => vscode.workspace.getConfiguration("oclemu");

export function program(): string {
  return settings().get("path", "oclemu");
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
