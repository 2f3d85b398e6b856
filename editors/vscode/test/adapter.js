// `ascend-emu dap` under Microsoft's test client. ASCEND_EMU names the command.
const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { test } = require("node:test");
const { DebugClient } = require("@vscode/debugadapter-testsupport");

const program = path.resolve(__dirname, "../../../examples/leaky_relu.asc");
const lineOf = (text) => fs.readFileSync(program, "utf8").split("\n").findIndex((each) => each.includes(text)) + 1;

async function started(context) {
  const client = new DebugClient(process.env.ASCEND_EMU ?? "ascend-emu", "dap", "ascend-emu");
  client.defaultTimeout = 300_000; // the first run compiles
  await client.start();
  context.after(() => client.stop());
  return client;
}

test("a C++ program stops at a breakpoint, steps both ways and ends", async (context) => {
  const client = await started(context), line = lineOf("LeakyRelu(out");
  await client.hitBreakpoint({ program, args: ["--", "100"] }, { path: program, line });
  const { result } = (await client.evaluateRequest({ expression: "count" })).body;
  assert.equal(result, "100");
  await Promise.all([client.nextRequest({ threadId: 1 }), client.assertStoppedLocation("step", { line: line + 1 })]);
  await Promise.all([client.stepBackRequest({ threadId: 1 }), client.assertStoppedLocation("step", { line })]);
  await Promise.all([client.continueRequest({ threadId: 1 }), client.waitForEvent("terminated")]);
});

test("a launch that cannot start is refused", async (context) => {
  const client = await started(context);
  await assert.rejects(client.launch({ program: "missing.py" }), /missing.py: no such file/);
});
