// The microphone, without the processing that browsers apply for calls, which a voice would learn.

const PROCESSING = ["echoCancellation", "noiseSuppression", "autoGainControl"];
const CAUSES = {
  NotAllowedError: "The browser may not use the microphone. Allow that for this page, and try again.",
  NotFoundError: "No microphone was found. Plug one in, and try again.",
  NotReadableError: "The microphone is in use by another program, or does not work.",
};

/** Resolves once samples flow. `onSamples` then gets each Float32Array until `close` is called. */
export async function openMicrophone(deviceId, onSamples, onLost) {
  const unprocessed = Object.fromEntries(PROCESSING.map((name) => [name, false]));
  const audio = { ...unprocessed, channelCount: 1, deviceId: deviceId ? { exact: deviceId } : undefined };
  // The larger buffer keeps samples from being dropped while the machine is busy, as it is when Whisper listens.
  const context = new AudioContext({ latencyHint: "playback" });
  await context.audioWorklet.addModule("capture.js");
  // An interface with two inputs has the microphone on either of them, so they are mixed.
  const capture = new AudioWorkletNode(context, "capture", { channelCount: 1, channelCountMode: "explicit" });
  capture.connect(context.destination);
  const stream = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    context.close();
    throw new Error(CAUSES[error.name] ?? `The microphone cannot be opened (${error.name}).`);
  });
  const [track] = stream.getAudioTracks();
  context.createMediaStreamSource(stream).connect(capture);
  await context.resume();
  track.onended = onLost;
  const first = await new Promise((resolve) => (capture.port.onmessage = resolve));
  capture.port.onmessage = ({ data }) => onSamples(data);
  onSamples(first.data);
  const settings = track.getSettings();
  return {
    rate: context.sampleRate,
    deviceId: settings.deviceId,
    isProcessed: PROCESSING.some((name) => settings[name]),
    close() {
      capture.port.onmessage = null;
      track.stop();
      context.close();
    },
  };
}

/** A WAV file of 32-bit floats, for a take that the studio could not save. */
export function asWav(samples, rate) {
  const sizes = (...numbers) => Uint32Array.from(numbers);
  const format = [sizes(16), Uint16Array.of(3, 1), sizes(rate, 4 * rate), Uint16Array.of(4, 32)];
  const parts = ["RIFF", sizes(36 + samples.size), "WAVEfmt ", ...format, "data", sizes(samples.size), samples];
  return new Blob(parts, { type: "audio/wav" });
}
