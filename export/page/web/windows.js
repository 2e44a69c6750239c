// Decode a very long sentence in overlapping windows, so that no tensor outgrows a WebGPU binding.
// This is the twin of runtime/windows.py.

const isSignal = ({ dims }) => dims.length === 3 && dims[2] > 1;

// `decode` gives the samples for a set of input tensors.
export async function inWindows(inputs, [most, margin], decode) {
  const lengths = Object.values(inputs).flatMap((tensor) => (isSignal(tensor) ? [tensor.dims[2]] : []));
  const frames = lengths.length ? Math.min(...lengths) : 1;
  if (frames <= most) return decode(inputs);
  const count = Math.ceil(frames / (most - 2 * margin));
  let whole;
  for (let index = 0; index < count; index++) {
    const [start, end] = [index, index + 1].map((edge) => Math.floor((frames * edge) / count));
    const first = Math.min(Math.max(Math.floor((start + end - most) / 2), 0), frames - most);
    const cut = Object.entries(inputs).map(([name, tensor]) => [name, windowOf(tensor, frames, first, first + most)]);
    const samples = await decode(Object.fromEntries(cut));
    const hop = samples.length / most;
    whole ??= new Float32Array(frames * hop);
    whole.set(samples.subarray((start - first) * hop, (end - first) * hop), start * hop);
  }
  return whole;
}

function windowOf(tensor, frames, start, end) {
  if (!isSignal(tensor)) return tensor;
  const [, channels, length] = tensor.dims;
  const steps = Math.floor(length / frames);
  const width = (end - start) * steps + (length % frames);
  const values = new Float32Array(channels * width);
  for (let channel = 0; channel < channels; channel++) {
    const first = channel * length + start * steps;
    values.set(tensor.data.subarray(first, first + width), channel * width);
  }
  return new tensor.constructor(values, [1, channels, width]);
}
