// A Python host runs under debugpy, in a second session beside that of its kernels.

import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";

export const PYTHON_TYPE = "oclemu-python";
export const LOOPBACK = "127.0.0.1";

/** The one that Microsoft's Python extension has chosen. Without that extension, its setting still counts. */
export async function pythonInterpreter(): Promise<string> {
  const chosen = vscode.commands.executeCommand<string>("python.interpreterPath", {});
  const configured = vscode.workspace.getConfiguration("python").get("defaultInterpreterPath", "python3");
  return chosen.then((path) => path ?? configured, () => configured);
}

/** Puts debugpy between the interpreter and its script, if `--host` is given and the host is Python. */
export async function withDebugpy(given: vscode.DebugConfiguration): Promise<vscode.DebugConfiguration> {
  const args = (given.args ?? []) as string[];
  const split = args.indexOf("--") + 1;
  const [own, host] = [args.slice(0, split), args.slice(split)];
  if (host[0]?.endsWith(".py")) {
    host.unshift(await pythonInterpreter());
  }
  const [python = "", ...rest] = host;
  if (!own.includes("--host") || !basename(python).startsWith("python") || given.noDebug || given.debugpyPort) {
    return given;
  }
  const isOption = (word: string, at: number) => /^-[^mc]/.test(word) || /^-[WX]$/.test(rest[at - 1] ?? "");
  const options = rest.splice(0, rest.findIndex((word, at) => !isOption(word, at)));
  const debugpyPort = await freePort();
  const debugpy = await findDebugpy(python, given.cwd as string | undefined);
  const listen = ["--listen", `${LOOPBACK}:${debugpyPort}`, "--configure-subProcess", "False", "--wait-for-client"];
  const words = [...own, python, "-Xfrozen_modules=off", ...options, ...debugpy, ...listen, ...rest];
  return { ...given, args: words, scriptDebugger: true, debugpyPort };
}

/** The interpreter's arguments that run it. */
async function findDebugpy(python: string, cwd: string | undefined): Promise<string[]> {
  const extension = vscode.extensions.getExtension("ms-python.debugpy");
  const bundled = extension && join(extension.extensionPath, "bundled", "libs", "debugpy");
  if (bundled && existsSync(bundled)) {
    return [bundled];
  }
  await promisify(execFile)(python, ["-c", "import debugpy"], { cwd }).catch(() => {
    throw new Error(
      `"${python}" cannot import debugpy, which steps a Python host. Install the Python Debugger extension, ` +
        `run "${python} -m pip install debugpy", or name another interpreter in the setting ` +
        "python.defaultInterpreterPath. Without --host, the kernels alone are debugged.",
    );
  });
  return ["-m", "debugpy"];
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, LOOPBACK);
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** Call it each time that the host has been started. */
export function attachToPython(parent: vscode.DebugSession): void {
  const port = parent.configuration.debugpyPort as number | undefined;
  if (port !== undefined) {
    const configuration = { type: PYTHON_TYPE, request: "attach", name: "Python", port, justMyCode: true };
    const consoleMode = vscode.DebugConsoleMode.MergeWithParent;
    const options = { parentSession: parent, lifecycleManagedByParent: true, consoleMode };
    void vscode.debug.startDebugging(parent.workspaceFolder, configuration, options);
  }
}
