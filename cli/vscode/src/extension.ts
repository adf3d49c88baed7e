// Starts `oclemu dap`, and adds the work-item picker and the heat map.

import * as vscode from "vscode";
import { ConfigurationProvider, program } from "./configuration";
import { HeatMap, type ClickedVariable } from "./heatMap";
import { WorkItemPicker } from "./picker";

export function activate(context: vscode.ExtensionContext): void {
  const picker = new WorkItemPicker();
  const heatMap = new HeatMap(context.extensionUri);
  const followStops = (session: vscode.DebugSession): vscode.DebugAdapterTracker => ({
    onDidSendMessage(message: { event?: string }) {
      if (message.event === "stopped" || message.event === "invalidated") {
        void picker.update(session);
        void heatMap.refresh();
      }
    },
    onWillStopSession: () => {
      picker.hide();
      heatMap.say("The debugging session has ended.");
    },
  });
  context.subscriptions.push(
    picker,
    heatMap,
    vscode.debug.registerDebugConfigurationProvider("oclemu", new ConfigurationProvider(context.workspaceState)),
    vscode.debug.registerDebugAdapterDescriptorFactory("oclemu", { createDebugAdapterDescriptor: adapter }),
    vscode.debug.registerDebugAdapterTrackerFactory("oclemu", { createDebugAdapterTracker: followStops }),
    vscode.commands.registerCommand("oclemu.chooseWorkItem", () => picker.choose()),
    vscode.commands.registerCommand("oclemu.showHeatMap", (clicked?: ClickedVariable) => heatMap.show(clicked)),
    vscode.commands.registerCommand("oclemu.askForPid", () =>
      vscode.window.showInputBox({ prompt: "The number that oclemu exec --wait printed" }),
    ),
  );
}

function adapter(session: vscode.DebugSession): vscode.DebugAdapterExecutable {
  const env = session.configuration.env as Record<string, string> | undefined;
  return new vscode.DebugAdapterExecutable(program(), ["dap"], { env });
}
