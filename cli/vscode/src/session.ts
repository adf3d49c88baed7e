// The adapter's own requests.

import * as vscode from "vscode";
import type { Requests } from "./messages";

/** That of the kernels, also while the session of their Python host has the focus. */
export function activeSession(): vscode.DebugSession {
  const active = vscode.debug.activeDebugSession;
  const session = [active, active?.parentSession].find((candidate) => candidate?.type === "oclemu");
  if (!session) {
    throw new Error("No kernel is being debugged.");
  }
  return session;
}

export async function ask<Name extends keyof Requests>(
  name: Name,
  args: Requests[Name]["args"],
  session = activeSession(),
): Promise<Requests[Name]["body"]> {
  return (await session.customRequest(`oclemu/${name}`, args)) as Requests[Name]["body"];
}

/** The frame that the user has selected. */
export function selectedFrame(): number | undefined {
  const item = vscode.debug.activeStackItem;
  return item instanceof vscode.DebugStackFrame && item.session.type === "oclemu" ? item.frameId : undefined;
}

export function reason(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
