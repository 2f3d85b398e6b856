// The extension against a stand-in for the editor's API.
const assert = require("node:assert/strict");
const fs = require("node:fs");
const Module = require("node:module");
const os = require("node:os");
const path = require("node:path");
const { test } = require("node:test");

const registered = {}, errors = [], settings = {};
const vscode = {
  window: { showErrorMessage: (text) => errors.push(text) },
  workspace: { getConfiguration: () => ({ get: (name) => settings[name] }) },
  debug: {
    registerDebugConfigurationProvider: (type, provider) => Object.assign(registered, provider),
    registerDebugAdapterDescriptorFactory: (type, factory) => Object.assign(registered, factory),
  },
  DebugAdapterExecutable: class {
    constructor(command, args) {
      this.line = [command, ...args];
    }
  },
};
const load = Module._load;
Module._load = (name, ...rest) => (name === "vscode" ? vscode : load(name, ...rest));
require("../extension.js").activate({ subscriptions: [] });

test("F5 debugs the open file, and a launch.json wins", () => {
  assert.equal(registered.resolveDebugConfiguration(undefined, {}), undefined);
  assert.match(errors[0], /Open a kernel's file/);
  vscode.window.activeTextEditor = { document: { fileName: "/kernels/add.asc" } };
  const { type, request, program, cwd } = registered.resolveDebugConfiguration(undefined, {});
  assert.deepEqual([type, request, program, cwd], ["ascend-emu", "launch", "/kernels/add.asc", "/kernels"]);
  assert.equal(registered.resolveDebugConfiguration(undefined, { program: "silu" }).program, "silu");
});

test("the command is the setting's, else the folder's own, else the one on PATH", (context) => {
  const fsPath = fs.mkdtempSync(path.join(os.tmpdir(), "folder"));
  context.after(() => fs.rmSync(fsPath, { recursive: true }));
  const line = () => registered.createDebugAdapterDescriptor({ workspaceFolder: { uri: { fsPath } } }).line;
  assert.deepEqual(line(), ["ascend-emu", "dap"]);
  const own = path.join(fsPath, ".venv", "bin", "ascend-emu");
  fs.mkdirSync(path.dirname(own), { recursive: true });
  fs.writeFileSync(own, "");
  assert.deepEqual(line(), [own, "dap"]);
  settings.command = "/opt/ascend-emu";
  assert.deepEqual(line(), ["/opt/ascend-emu", "dap"]);
});
