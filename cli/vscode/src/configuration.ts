// Fills in a launch configuration, and makes one for F5 in a kernel file.

import { execFile } from "node:child_process";
import { basename, dirname } from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";

const DEFAULT_GLOBAL_SIZE = "64";

export function program(): string {
  return vscode.workspace.getConfiguration("oclemu").get("path", "oclemu");
}

export class ConfigurationProvider implements vscode.DebugConfigurationProvider {
  constructor(private readonly memory: vscode.Memento) {}

  async resolveDebugConfiguration(
    folder: vscode.WorkspaceFolder | undefined,
    given: vscode.DebugConfiguration,
  ): Promise<vscode.DebugConfiguration | undefined> {
    await checkInstalled();
    if (given.request) {
      return { cwd: folder?.uri.fsPath, ...given };
    }
    const document = vscode.window.activeTextEditor?.document;
    if (document?.uri.scheme !== "file") {
      throw new Error("Open a saved .cl or .sim file to debug it.");
    }
    await document.save();
    const file = document.fileName;
    const args = file.endsWith(".sim") ? [file] : await this.kernelArguments(file);
    return (
      args && {
        ...given,
        type: "oclemu",
        request: "launch",
        name: basename(file),
        args,
        cwd: dirname(file),
        stopOnEntry: !vscode.debug.breakpoints.some((breakpoint) => isNear(breakpoint, file)),
      }
    );
  }

  /** Asks only which kernel to run, and only if there are several. */
  private async kernelArguments(file: string): Promise<string[] | undefined> {
    const args = [file, "--global", DEFAULT_GLOBAL_SIZE];
    const kernels = await kernelsOf(file);
    if (kernels.length < 2) {
      return args;
    }
    const last = this.memory.get<string>(file);
    kernels.sort((a, b) => Number(b === last) - Number(a === last));
    const kernel = await vscode.window.showQuickPick(kernels, { title: "Kernel to debug" });
    await this.memory.update(file, kernel ?? last);
    return kernel === undefined ? undefined : [...args, "--kernel", kernel];
  }
}

/** Whether a breakpoint is in the file's folder or below, where its headers are likely to be. */
function isNear(breakpoint: vscode.Breakpoint, file: string): boolean {
  const path = breakpoint instanceof vscode.SourceBreakpoint ? breakpoint.location.uri.fsPath : "";
  return breakpoint.enabled && path.startsWith(dirname(file));
}

function run(...args: string[]): Promise<{ stdout: string }> {
  return promisify(execFile)(program(), args);
}

async function checkInstalled(): Promise<void> {
  await run("--version").catch(() => {
    throw new Error(`Cannot run "${program()}". Install oclemu, or give its path in the setting oclemu.path.`);
  });
}

/** A file that does not build has none here. The launch then shows its errors. */
async function kernelsOf(file: string): Promise<string[]> {
  const { stdout } = await run("build", file).catch(() => ({ stdout: "" }));
  return stdout.split("\n").flatMap((signature) => /([^\s(]+)\(/.exec(signature)?.[1] ?? []);
}
