// The adapter's own requests.

import * as vscode from "vscode";
import type { Grid, Launch, Query } from "./messages";

export function activeSession(): vscode.DebugSession {
  const session = vscode.debug.activeDebugSession;
  if (session?.type !== "oclemu") {
    throw new Error("No kernel is being debugged.");
  }
  return session;
}

export async function currentLaunch(session = activeSession()): Promise<Launch> {
  return (await session.customRequest("oclemu/launch")) as Launch;
}

export async function grid(query: Query): Promise<Grid> {
  return (await activeSession().customRequest("oclemu/grid", query)) as Grid;
}

export async function choose(item: string): Promise<void> {
  await activeSession().customRequest("oclemu/choose", { item });
}

/** Runs a command of the prompt, and shows its answer in the debug console. */
export async function command(expression: string): Promise<void> {
  const answer = (await activeSession().customRequest("evaluate", { expression, context: "repl" })) as { result: string };
  vscode.debug.activeDebugConsole.appendLine(answer.result);
}

export function reason(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
