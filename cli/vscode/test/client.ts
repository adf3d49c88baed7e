// Microsoft's test client, connected to `oclemu dap`. It checks every message against the protocol.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { DebugClient } from "@vscode/debugadapter-testsupport";
import type { DebugProtocol } from "@vscode/debugprotocol";
import Ajv from "ajv";
import { OCLEMU } from "./paths";

/** The schema is made from the protocol's typings, unless DAP_SCHEMA names the published one. */
const schema = readFileSync(process.env.DAP_SCHEMA ?? join(__dirname, "../protocol.json"), "utf8");
const { definitions } = JSON.parse(schema) as { definitions: object };
const ajv = new Ajv({ strict: false, validateFormats: false, validateSchema: false }).addSchema({ definitions }, "dap");

type Message = DebugProtocol.Response & DebugProtocol.Event;

function violation(message: Message): string | undefined {
  const name = message.event ?? message.command;
  const kind = message.type === "event" ? "Event" : "Response";
  const own = message.success === false ? "ErrorResponse" : name.replace(/^./, (first) => first.toUpperCase()) + kind;
  const candidates = [own, `DebugProtocol.${own}`, kind, `DebugProtocol.${kind}`];
  const validate = ajv.getSchema(`dap#/definitions/${candidates.find((it) => it in definitions)}`)!;
  return validate(message) ? undefined : `${ajv.errorsText(validate.errors)} in ${JSON.stringify(message)}`;
}

export function folder(t: TestContext, files: Record<string, string> = {}): string {
  const path = mkdtempSync(join(tmpdir(), "oclemu dap ü "));
  Object.entries(files).forEach(([name, text]) => writeFileSync(join(path, name), text));
  t.after(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

export class Client extends DebugClient {
  readonly server = spawn(OCLEMU, ["dap"], { stdio: ["pipe", "pipe", "inherit"] });
  readonly messages: Message[] = [];
  threadId = 0;

  constructor(t: TestContext) {
    super("", "", "oclemu");
    this.defaultTimeout = 30_000;
    const receiver = this as unknown as { dispatch(body: string): void };
    const dispatch = receiver.dispatch.bind(this);
    receiver.dispatch = (body) => {
      this.messages.push(JSON.parse(body) as Message);
      dispatch(body);
    };
    this.connect(this.server.stdout, this.server.stdin);
    const closed = once(this.server, "close");
    t.after(async () => {
      await this.disconnectRequest();
      assert.deepEqual(await closed, [0, null]);
      assert.deepEqual(this.messages.flatMap((message) => violation(message) ?? []), []);
    });
  }

  static async launched(t: TestContext, cwd: string, args: string[], more = {}): Promise<Client> {
    const client = new Client(t);
    await client.initializeRequest();
    await client.launchRequest({ cwd, args, ...more } as DebugProtocol.LaunchRequestArguments);
    return client;
  }

  async breakAt(path: string, ...breakpoints: DebugProtocol.SourceBreakpoint[]): Promise<DebugProtocol.Breakpoint[]> {
    return (await this.setBreakpointsRequest({ source: { path }, breakpoints })).body.breakpoints;
  }

  /** Sends a request that moves the program. Gives the reason of the stop, or "terminated". */
  async move(command: string, args: object = {}): Promise<string> {
    const ended = new Promise<DebugProtocol.Event>((resolve) => this.once("stopped", resolve).once("terminated", resolve));
    await this.send(command, { threadId: this.threadId, ...args });
    const { event, body } = (await ended) as DebugProtocol.StoppedEvent;
    this.removeAllListeners("stopped").removeAllListeners("terminated");
    this.threadId = body?.threadId ?? 0;
    return body?.reason ?? event;
  }

  begin(): Promise<string> {
    return this.move("configurationDone");
  }

  async frames(): Promise<DebugProtocol.StackFrame[]> {
    return (await this.stackTraceRequest({ threadId: this.threadId })).body.stackFrames;
  }

  /** The stop as `work-item (5,0,0) file.cl:7 < caller.cl:20`, without the host's frames. */
  async place(): Promise<string> {
    const thread = (await this.threadsRequest()).body.threads.find(({ id }) => id === this.threadId);
    const frames = (await this.frames()).filter((frame) => !frame.presentationHint);
    return `${thread?.name} ${frames.map(({ source, line }) => `${source?.name?.split("/").pop()}:${line}`).join(" < ")}`;
  }

  async evaluate(expression: string, context = "watch"): Promise<string> {
    const frameId = (await this.frames())[0]?.id;
    return (await this.evaluateRequest({ expression, context, frameId })).body.result;
  }

  async scope(name: string): Promise<number> {
    const { scopes } = (await this.scopesRequest({ frameId: (await this.frames())[0]!.id })).body;
    return scopes.find((scope) => scope.name === name)!.variablesReference;
  }

  async children(variablesReference: number, more = {}): Promise<Record<string, DebugProtocol.Variable>> {
    const { variables } = (await this.variablesRequest({ variablesReference, ...more })).body;
    return Object.fromEntries(variables.map((variable) => [variable.name, variable]));
  }

  events<T extends DebugProtocol.Event>(name: string): T["body"][] {
    return this.messages.filter((message) => message.event === name).map((message) => message.body as T["body"]);
  }

  output(category: string): string {
    const events = this.events<DebugProtocol.OutputEvent>("output");
    return events.flatMap((event) => (event.category === category ? event.output : [])).join("");
  }
}
