// Fills in a launch configuration, and makes one for F5 in a kernel, a .sim file or a Python host.

import { basename, dirname, resolve } from "node:path";
import * as vscode from "vscode";
import { buildOptions, checkInstalled, run } from "./program";
import { pythonInterpreter, withDebugpy } from "./python";

interface Kernel {
  label: string;
  /** The size of a group, if the kernel requires one. */
  local?: number[];
}

export class ConfigurationProvider implements vscode.DebugConfigurationProvider {
  constructor(private readonly memory: vscode.Memento) {}

  async resolveDebugConfiguration(
    _: vscode.WorkspaceFolder | undefined,
    given: vscode.DebugConfiguration,
  ): Promise<vscode.DebugConfiguration | undefined> {
    await checkInstalled();
    if (given.request) {
      return given;
    }
    const document = vscode.window.activeTextEditor?.document;
    if (document?.uri.scheme !== "file") {
      throw new Error("Open a saved .cl, .sim or .py file to debug it.");
    }
    await document.save();
    const file = document.fileName;
    const common = { ...given, type: "oclemu", request: "launch", name: basename(file), cwd: dirname(file) };
    if (document.languageId === "python") {
      return { ...common, args: ["--host", "--", await pythonInterpreter(), file] };
    }
    const launch = file.endsWith(".sim") ? [file] : await this.kernelArguments(document);
    return launch && { ...common, args: [...launch, ...buildOptions()], stopUnlessBreakpoints: true };
  }

  async resolveDebugConfigurationWithSubstitutedVariables(
    folder: vscode.WorkspaceFolder | undefined,
    given: vscode.DebugConfiguration,
  ): Promise<vscode.DebugConfiguration> {
    const root = (folder ?? vscode.workspace.workspaceFolders?.[0])?.uri.fsPath;
    const cwd = root === undefined ? (given.cwd as string | undefined) : resolve(root, (given.cwd as string) ?? "");
    return withDebugpy({ ...given, cwd });
  }

  /** Asks only which kernel to run, and only if there are several. */
  private async kernelArguments(document: vscode.TextDocument): Promise<string[] | undefined> {
    const file = document.fileName;
    const kernels = await kernelsOf(file);
    if (kernels.length < 2) {
      return [file, "--global", globalSize(kernels[0], document.getText())];
    }
    const last = this.memory.get<string>(file);
    kernels.sort((a, b) => Number(b.label === last) - Number(a.label === last));
    const kernel = await vscode.window.showQuickPick(kernels, { title: "Kernel to debug" });
    await this.memory.update(file, kernel?.label ?? last);
    return kernel && [file, "--global", globalSize(kernel, document.getText()), "--kernel", kernel.label];
  }
}

/** Two groups in each dimension if the kernel requires a size; else 64 work-items, in the dimensions that it asks about. */
function globalSize(kernel: Kernel | undefined, text: string): string {
  if (kernel?.local) {
    const dimensions = Math.max(kernel.local.map((size) => size > 1).lastIndexOf(true), 0) + 1;
    return kernel.local.slice(0, dimensions).map((size) => 2 * size).join(",");
  }
  const asksAbout = (axis: number) => new RegExp(`get_(global|local|group)_id\\s*\\(\\s*${axis}`).test(text);
  return asksAbout(2) ? "4,4,4" : asksAbout(1) ? "8,8" : "64";
}

/** A file that does not build has none here. The launch then shows its errors. */
async function kernelsOf(file: string): Promise<Kernel[]> {
  const { stdout } = await run(["build", file, ...buildOptions()], dirname(file)).catch(() => ({ stdout: "" }));
  return stdout.split("\n").flatMap((line) => {
    const label = /([^\s(]+)\(/.exec(line)?.[1];
    return label ? { label, local: /local size ([\d,]+)/.exec(line)?.[1]?.split(",").map(Number) } : [];
  });
}
