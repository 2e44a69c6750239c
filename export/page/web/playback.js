// Plays the pieces of one speech as they arrive, each as soon as the one before it has ended.

export class Playback {
  // Make it during a click or a key press, or the browser keeps it silent.
  constructor(sampleRate) {
    Object.assign(this, { sampleRate, context: new AudioContext(), playsUntil: 0, ended: Promise.resolve() });
  }

  // `ended` then resolves when this piece has been played.
  add(samples) {
    const buffer = new AudioBuffer({ length: samples.length, sampleRate: this.sampleRate });
    buffer.copyToChannel(samples, 0);
    const source = new AudioBufferSourceNode(this.context, { buffer });
    source.connect(this.context.destination);
    const start = Math.max(this.playsUntil, this.context.currentTime);
    source.start(start);
    this.playsUntil = start + buffer.duration;
    this.ended = new Promise((resolve) => (source.onended = resolve));
  }

  stop() {
    this.context.close();
  }
}
