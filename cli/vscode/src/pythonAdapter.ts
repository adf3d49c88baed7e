// Passes messages between the editor and debugpy. On the way, it lets Step Into enter a kernel, and
// keeps the breakpoints of kernels from debugpy.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { setTimeout } from "node:timers/promises";
import type { DebugProtocol } from "@vscode/debugprotocol";
import * as vscode from "vscode";
import { SocketMessageReader, SocketMessageWriter } from "vscode-languageclient/node";
import { LOOPBACK } from "./python";

type Message = Partial<DebugProtocol.Request & DebugProtocol.Response & DebugProtocol.Event>;

const PATIENCE_MS = 60_000;

export class PythonAdapter implements vscode.DebugAdapter {
  private readonly toEditor = new vscode.EventEmitter<Message>();
  readonly onDidSendMessage = this.toEditor.event;
  /** Both protocols frame their JSON alike. */
  private readonly writer: SocketMessageWriter;
  private lastSent: Promise<unknown> = Promise.resolve();
  /** For each request that sets breakpoints, which of them were passed on. */
  private readonly passedOn = new Map<number | undefined, boolean[]>();

  private constructor(
    private readonly socket: Socket,
    private readonly kernels: vscode.DebugSession | undefined,
  ) {
    this.writer = new SocketMessageWriter(socket);
    new SocketMessageReader(socket).listen((message) => this.receive(message as Message));
    socket.on("close", () => this.toEditor.fire({ type: "event", event: "terminated", seq: 0 }));
  }

  /** The host needs a moment until it listens. */
  static async open(session: vscode.DebugSession): Promise<PythonAdapter> {
    for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await setTimeout(100)) {
      const socket = connect(session.configuration.port as number, LOOPBACK);
      if (await once(socket, "connect").catch(() => undefined)) {
        return new PythonAdapter(socket, session.parentSession);
      }
    }
    throw new Error("debugpy has not started in the host. The debug console has what it printed.");
  }

  handleMessage(message: Message): void {
    this.lastSent = this.lastSent.then(() => this.send(message)).catch(() => undefined);
  }

  dispose(): void {
    this.socket.destroy();
  }

  private async send(message: Message): Promise<void> {
    if (message.command === "stepIn") {
      await this.enterNextKernel(true);
    } else if (message.command === "setBreakpoints") {
      const args = message.arguments as DebugProtocol.SetBreakpointsArguments;
      const isPython = pythonLines(args.source.path);
      this.passedOn.set(message.seq, args.breakpoints?.map(({ line }) => isPython(line)) ?? []);
      [args.breakpoints, args.lines] = [args.breakpoints?.filter(({ line }) => isPython(line)), undefined];
    }
    await this.writer.write(message as never);
  }

  private receive(message: Message): void {
    if (isNoteOnSkippedFrames(message)) {
      return;
    }
    const passedOn = this.passedOn.get(message.request_seq);
    if (passedOn && message.success) {
      const body = message.body as DebugProtocol.SetBreakpointsResponse["body"];
      body.breakpoints = passedOn.map((was) => (was && body.breakpoints.shift()) || { verified: false });
    } else if (message.event === "stopped") {
      void this.enterNextKernel(false);
    }
    this.passedOn.delete(message.request_seq);
    this.toEditor.fire(message);
  }

  private async enterNextKernel(enabled: boolean): Promise<void> {
    await this.kernels?.customRequest("oclemu/enterNextKernel", { enabled }).then(undefined, () => undefined);
  }
}

/** A step into a kernel always passes PyOpenCL's frames, and debugpy's advice to show them would mislead. */
function isNoteOnSkippedFrames({ event, body }: Message): boolean {
  return event === "output" && (body as DebugProtocol.OutputEvent["body"]).output.startsWith("Frame skipped from debugging");
}

/** Tells Python's lines from those inside a long string, which may hold a kernel. */
function pythonLines(path: string | undefined): (line: number) => boolean {
  if (!path?.endsWith(".py")) {
    return () => false;
  }
  const lines = readFileSync(path, "utf8").split("\n");
  return (line) => lines.slice(0, line - 1).join("\n").split(/"""|'''/).length % 2 === 1;
}
