// An audio worklet that hands the microphone's samples to the page. MediaRecorder would compress them.

const SAMPLES_AT_ONCE = 2048;

registerProcessor(
  "capture",
  class extends AudioWorkletProcessor {
    held = [];

    process([[samples]]) {
      if (samples) this.held.push(...samples);
      if (this.held.length >= SAMPLES_AT_ONCE) this.port.postMessage(Float32Array.from(this.held.splice(0)));
      return true;
    }
  },
);
