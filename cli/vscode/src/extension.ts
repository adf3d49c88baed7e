// Starts `oclemu dap` and `oclemu lsp`, and adds the work-item picker and the heat map.

import * as vscode from "vscode";
import { ConfigurationProvider } from "./configuration";
import { HeatMap, type ClickedVariable } from "./heatMap";
import { WorkItemPicker } from "./picker";
import { Problems } from "./problems";
import { program } from "./program";
import { attachToPython, PYTHON_TYPE } from "./python";
import { PythonAdapter } from "./pythonAdapter";

export function activate(context: vscode.ExtensionContext): void {
  const picker = new WorkItemPicker();
  const heatMap = new HeatMap(context.extensionUri);
  const follow = (session: vscode.DebugSession): vscode.DebugAdapterTracker => ({
    onDidSendMessage({ event, command, success }: { event?: string; command?: string; success?: boolean }) {
      if (event === "stopped" || event === "invalidated") {
        void picker.update(session);
        void heatMap.refresh(session);
      } else if (success && (command === "configurationDone" || command === "restart")) {
        attachToPython(session);
      }
    },
    onWillStopSession: () => {
      picker.hide();
      heatMap.freeze();
    },
  });
  context.subscriptions.push(
    picker,
    heatMap,
    new Problems(),
    vscode.debug.registerDebugConfigurationProvider("oclemu", new ConfigurationProvider(context.workspaceState)),
    vscode.debug.registerDebugAdapterDescriptorFactory("oclemu", { createDebugAdapterDescriptor: adapter }),
    vscode.debug.registerDebugAdapterDescriptorFactory(PYTHON_TYPE, { createDebugAdapterDescriptor: pythonAdapter }),
    vscode.debug.registerDebugAdapterTrackerFactory("oclemu", { createDebugAdapterTracker: follow }),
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

async function pythonAdapter(session: vscode.DebugSession): Promise<vscode.DebugAdapterDescriptor> {
  return new vscode.DebugAdapterInlineImplementation(await PythonAdapter.open(session));
}
