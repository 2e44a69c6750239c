// The page behind the targets chromium and node. It answers the calls that process.py sends, one at a time.
import { watched } from "./faults.mjs";

const ARRAYS = {
  float32: Float32Array,
  float16: Uint16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  bool: Uint8Array,
};

let ort;
let host;
const sessions = new Map();
const resident = new Map();
let nextHandle = 0;

// The library's log is the only place that says where nodes run. It binds the console when it loads.
let log = null;
for (const level of ["log", "info", "warn", "error", "debug"]) {
  console[level] = (...parts) => log?.push(parts.join(" "));
}

async function findAdapter() {
  // With Vulkan, the first requests can come before the GPU process is ready.
  for (let attempt = 0; attempt < 10; attempt++) {
    const adapter = await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" });
    if (adapter) return adapter;
    await new Promise((resolve) => setTimeout(resolve, 300));
  }
  throw new Error("it has no WebGPU adapter");
}

// [operator, name] of each node on the CPU, or null if the log has no placements.
function nodesOnCpu(lines) {
  let provider = null;
  const nodes = [];
  for (const line of lines.filter((text) => text.includes("VerifyEachNodeIsAssignedToAnEp"))) {
    const heading = line.match(/(All nodes|Node\(s\)) placed on \[(\w+)\]/);
    const node = line.match(/\] {2,}(\w+) \((.*)\)/);
    if (heading) provider = heading[2];
    if (provider !== "CPUExecutionProvider") continue;
    if (heading?.[1] === "All nodes") nodes.push(["of", "all"]);
    else if (!heading && node) nodes.push([node[1], node[2]]);
  }
  return provider && nodes;
}

const download = async (name) => new Uint8Array(await host.request(name));

async function load({ model, weights, provider }) {
  return ort.InferenceSession.create(await download(model), {
    executionProviders: [provider],
    externalData: await Promise.all(weights.map(async ({ path, data }) => ({ path, data: await download(data) }))),
    preferredOutputLocation: provider === "webgpu" ? "gpu-buffer" : "cpu",
    logSeverityLevel: 0,
  });
}

const functions = {
  async start({ module }) {
    const { info, features } = await findAdapter();
    ort = await import(module);
    ort.env.wasm.wasmBinary = await download("ort.wasm");
    ort.env.wasm.numThreads = 1;
    ort.env.webgpu.powerPreference = "high-performance";
    return {
      version: ort.env.versions.web,
      host: host.name,
      adapter: [info.vendor, info.architecture, info.description].filter(Boolean).join(" "),
      software: Boolean(info.isFallbackAdapter),
      fp16: features.has("shader-f16"),
    };
  },

  async open({ session, ...request }) {
    log = [];
    try {
      sessions.set(session, { request, graph: await load(request) });
      return { onCpu: nodesOnCpu(log) };
    } finally {
      log = null;
    }
  },

  async run({ session, inputs, fetch, release }, payload, parts) {
    for (const handle of release) {
      resident.get(handle).dispose();
      resident.delete(handle);
    }
    const feeds = {};
    for (const [name, { handle, type, dims, span }] of Object.entries(inputs)) {
      feeds[name] = span ? new ort.Tensor(type, new ARRAYS[type](payload.slice(...span)), dims) : resident.get(handle);
    }
    const opened = sessions.get(session);
    const graph = (opened.graph ??= await load(opened.request));
    const work = async () => {
      const outputs = {};
      let size = 0;
      for (const [name, tensor] of Object.entries(await graph.run(feeds, { logSeverityLevel: 3 }))) {
        if (fetch === null || fetch.includes(name)) {
          const data = await tensor.getData(true);
          outputs[name] = { type: tensor.type, dims: tensor.dims, span: [size, (size += data.byteLength)] };
          parts.push(data);
        } else {
          resident.set(nextHandle, tensor);
          outputs[name] = { handle: nextHandle++ };
        }
      }
      return outputs;
    };
    try {
      return await (opened.request.provider === "webgpu" ? watched(await ort.env.webgpu.device, work) : work());
    } catch (error) {
      // The library keeps the tensors of a failed run bound, so the next run needs a new session.
      opened.graph = null;
      throw error;
    }
  },
};

async function answer(message) {
  const end = 4 + new DataView(message).getUint32(0, true);
  const call = JSON.parse(new TextDecoder().decode(message.slice(4, end)));
  const parts = [];
  let reply;
  try {
    reply = { result: await functions[call.function](call.arguments, message.slice(end), parts) };
  } catch (error) {
    reply = { error: String(error?.message ?? error) };
  }
  const header = new TextEncoder().encode(JSON.stringify(reply));
  return new Blob([Uint32Array.of(header.length), header, ...parts]);
}

// `request(name, body)` gives the server's answer as an ArrayBuffer. It posts the body, if there is one.
export async function answerCalls(name, request) {
  host = { name, request };
  for (let body = new Blob(); ; ) body = await answer(await request("calls", body));
}
