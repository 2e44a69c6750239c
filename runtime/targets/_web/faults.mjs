// WebGPU throws nothing when a dispatch is invalid or the device is lost. The run then returns zeros or stale memory.

const SCOPES = ["validation", "out-of-memory", "internal"];

// Error scopes are a stack, so runs that overlapped would be given each other's errors.
let turn = Promise.resolve();

// The result of `work`. It throws if the device reported an error meanwhile, or is lost.
export function watched(device, work) {
  const result = turn.then(() => inScopes(device, work));
  turn = result.catch(() => {});
  return result;
}

async function inScopes(device, work) {
  SCOPES.forEach((scope) => device.pushErrorScope(scope));
  const [outcome] = await Promise.allSettled([work()]);
  const errors = await Promise.all(SCOPES.map(() => device.popErrorScope().catch((error) => error)));
  // A lost device reports no errors. Its promise wins this race only if it has settled already.
  const lost = await Promise.race([device.lost, null]);
  if (lost) throw new Error(`the WebGPU device was lost: ${lost.message || lost.reason}`);
  const error = errors.findLast(Boolean);
  if (error) throw new Error(`WebGPU reported an error: ${error.message}`);
  if (outcome.status === "rejected") throw outcome.reason;
  return outcome.value;
}
