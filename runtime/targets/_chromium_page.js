// The page behind the chromium target. It answers the calls that _browser.py sends, one at a time.

const ARRAYS = {
  float32: Float32Array,
  float16: Uint16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  bool: Uint8Array,
};

let ort;
const sessions = new Map();
const resident = new Map();
let nextHandle = 0;

// The library's log is the only place that says where nodes run. It binds the console when it loads.
let log = null;
for (const level of ["log", "info", "warn", "error", "debug"]) {
  console[level] = (...parts) => log?.push(parts.join(" "));
}

// A failed dispatch only raises an event, and the run then returns stale memory.
let deviceFault = null;
if (globalThis.GPUAdapter) {
  const requestDevice = GPUAdapter.prototype.requestDevice;
  GPUAdapter.prototype.requestDevice = async function (descriptor) {
    const device = await requestDevice.call(this, descriptor);
    device.addEventListener("uncapturederror", (event) => (deviceFault ??= event.error.message));
    device.lost.then((info) => info.reason !== "destroyed" && (deviceFault ??= `device lost: ${info.message}`));
    return device;
  };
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

const functions = {
  async start({ module }) {
    const { info, features } = await findAdapter();
    ort = await import(module);
    ort.env.wasm.numThreads = 1;
    ort.env.webgpu.powerPreference = "high-performance";
    return {
      version: ort.env.versions.web,
      browser: `Chromium ${navigator.userAgent.match(/Chrome\/(\d+)/)?.[1]}`,
      adapter: [info.vendor, info.architecture, info.description].filter(Boolean).join(" "),
      software: Boolean(info.isFallbackAdapter),
      fp16: features.has("shader-f16"),
    };
  },

  async open({ session, model, weights, provider }) {
    log = [];
    try {
      const options = {
        executionProviders: [provider],
        externalData: weights,
        preferredOutputLocation: provider === "webgpu" ? "gpu-buffer" : "cpu",
        logSeverityLevel: 0,
      };
      sessions.set(session, await ort.InferenceSession.create(model, options));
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
    const outputs = {};
    let size = 0;
    for (const [name, tensor] of Object.entries(await sessions.get(session).run(feeds, { logSeverityLevel: 3 }))) {
      if (fetch === null || fetch.includes(name)) {
        const data = await tensor.getData(true);
        outputs[name] = { type: tensor.type, dims: tensor.dims, span: [size, (size += data.byteLength)] };
        parts.push(data);
      } else {
        resident.set(nextHandle, tensor);
        outputs[name] = { handle: nextHandle++ };
      }
    }
    const fault = deviceFault;
    deviceFault = null;
    if (fault) throw new Error(fault);
    return outputs;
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

try {
  for (let body = ""; ; ) {
    const response = await fetch("calls", { method: "POST", body });
    body = await answer(await response.arrayBuffer());
  }
} finally {
  // The host is gone, perhaps killed before it could stop the browser.
  window.close();
}
