// Plays the pieces of one speech as they arrive, each as soon as the one before it has ended.

export class Playback {
  // Make it during a click or a key press, or the browser keeps it silent.
  constructor(sampleRate) {
    Object.assign(this, { sampleRate, context: new AudioContext(), playsUntil: 0, ended: Promise.resolve() });
    // For each piece: when it starts on the context's clock, and its place and length in the speech.
    this.pieces = [];
  }

  // `ended` then resolves when this piece has been played.
  add(samples) {
    const buffer = new AudioBuffer({ length: samples.length, sampleRate: this.sampleRate });
    buffer.copyToChannel(samples, 0);
    const source = new AudioBufferSourceNode(this.context, { buffer });
    source.connect(this.context.destination);
    const start = Math.max(this.playsUntil, this.context.currentTime);
    source.start(start);
    const last = this.pieces.at(-1);
    this.pieces.push({ start, place: last ? last.place + last.seconds : 0, seconds: buffer.duration });
    this.playsUntil = start + buffer.duration;
    this.ended = new Promise((resolve) => (source.onended = resolve));
  }

  // The second of the speech that is being heard, or null if all that has arrived has been heard.
  get position() {
    const now = this.context.currentTime - (this.context.outputLatency ?? 0);
    const piece = this.pieces.find(({ start, seconds }) => now < start + seconds);
    return piece ? piece.place + Math.max(0, now - piece.start) : null;
  }

  stop() {
    this.context.close();
  }
}
