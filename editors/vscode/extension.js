// Starts `ascend-emu dap`, and lets F5 debug the open file where there is no launch.json.
const fs = require("node:fs");
const path = require("node:path");
const vscode = require("vscode");

const TYPE = "ascend-emu";

function commandFor(folder) {
  const chosen = vscode.workspace.getConfiguration("ascendEmu", folder).get("command");
  const local = folder && path.join(folder.uri.fsPath, ".venv", "bin", TYPE);
  return chosen || (local && fs.existsSync(local) ? local : TYPE);
}

function resolveDebugConfiguration(folder, given) {
  const file = vscode.window.activeTextEditor?.document.fileName;
  if (!given.program && !file) {
    vscode.window.showErrorMessage("Open a kernel's file first, or name a `program` in launch.json.");
    return undefined;
  }
  const cwd = folder?.uri.fsPath ?? path.dirname(given.program ?? file);
  return { type: TYPE, request: "launch", name: "Emulate this file", program: file, cwd, ...given };
}

function createDebugAdapterDescriptor(session) {
  return new vscode.DebugAdapterExecutable(commandFor(session.workspaceFolder), ["dap"]);
}

exports.activate = (context) => {
  context.subscriptions.push(
    vscode.debug.registerDebugConfigurationProvider(TYPE, { resolveDebugConfiguration }),
    vscode.debug.registerDebugAdapterDescriptorFactory(TYPE, { createDebugAdapterDescriptor }),
  );
};
