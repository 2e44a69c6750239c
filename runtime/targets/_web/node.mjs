// Runs the page in Node, with Dawn as its WebGPU. The arguments are the server's address and Dawn's module.
import http from "node:http";
import { arrayBuffer } from "node:stream/consumers";

const [address, dawn] = process.argv.slice(2);

// Node's own fetch gives up after five minutes, and the next call may take longer to come.
async function request(name, body) {
  const bytes = body && new Uint8Array(await body.arrayBuffer());
  const options = { method: body ? "POST" : "GET", agent: false };
  const send = (resolve, reject) => http.request(address + name, options, resolve).on("error", reject).end(bytes);
  return arrayBuffer(await new Promise(send));
}

try {
  const { create, globals } = await import(dawn);
  Object.assign(globalThis, globals);
  (globalThis.navigator ??= {}).gpu = create([]);
  // Dawn for Node cannot read the shared memory in which the library keeps its tensors.
  const { writeBuffer } = GPUQueue.prototype;
  GPUQueue.prototype.writeBuffer = function (buffer, offset, data, start = 0, size = undefined) {
    const values = ArrayBuffer.isView(data) ? data : new Uint8Array(data);
    return writeBuffer.call(this, buffer, offset, values.slice(start, size === undefined ? size : start + size));
  };
  // The library then behaves as in a browser, and logs to the console, where the page reads the nodes' places.
  process.type = "renderer";
  const { answerCalls } = await import("./page.mjs");
  await answerCalls(`Node ${process.versions.node} with Dawn`, request);
} catch (error) {
  // The user is shown the last line that is written.
  process.stderr.write(`${error.message.split("\n")[0]}\n`);
  process.exit(1);
}
