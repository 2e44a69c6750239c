// A bundle's files, each checked against the manifest. Hosts cut files short, and some answer a missing one with a page.

const CURE = "Reload the page. If it happens again, copy the whole bundle to the host again.";
const hex = (buffer) => Array.from(new Uint8Array(buffer), (byte) => byte.toString(16).padStart(2, "0")).join("");
export const parsed = (content) => JSON.parse(new TextDecoder().decode(content));

export class Files {
  static async open(base) {
    const files = new Files(base);
    const manifest = await (await files.request("manifest.json")).json().catch(() => null);
    if (!manifest?.files) throw new Error(`manifest.json is missing or cut off. ${CURE}`);
    return Object.assign(files, { records: manifest.files });
  }

  constructor(base) {
    this.base = base;
  }

  async one(name) {
    return (await this.all({ file: [name] })).file;
  }

  // `wanted` gives the names of each file's parts. The result has the same keys, each with the joined bytes.
  async all(wanted, onProgress) {
    const size = (names) => names.reduce((sum, name) => sum + this.record(name).bytes, 0);
    const [total, others] = [size(Object.values(wanted).flat()), new AbortController()];
    let loaded = 0;
    const onBytes = (count) => others.signal.aborted || onProgress?.({ loaded: (loaded += count), total });
    const joined = async ([key, names]) => {
      const content = new Uint8Array(size(names));
      const place = (index) => content.subarray(size(names.slice(0, index)), size(names.slice(0, index + 1)));
      await Promise.all(names.map((name, index) => this.download(name, place(index), others.signal, onBytes)));
      return [key, content];
    };
    try {
      return Object.fromEntries(await Promise.all(Object.entries(wanted).map(joined)));
    } finally {
      others.abort();
    }
  }

  record(name) {
    if (!Object.hasOwn(this.records, name)) throw new Error(`manifest.json does not list ${name}. ${CURE}`);
    return this.records[name];
  }

  async request(name, signal) {
    const url = new URL(name.split("/").map(encodeURIComponent).join("/"), this.base);
    // The host is asked whether a cached copy is current, or else the parts of two releases could be mixed.
    const reply = await fetch(url, { signal, cache: "no-cache" }).catch(() => null);
    if (!reply) throw new Error(`${name} could not be fetched. Check the connection, and reload the page.`);
    if (!reply.ok) throw new Error(`${name} is missing: the host answered ${reply.status}. ${CURE}`);
    return reply;
  }

  async download(name, content, signal, onBytes) {
    const reader = (await this.request(name, signal)).body.getReader();
    let count = 0;
    // A lost connection leaves the file short, which is reported below.
    for (let chunk; (chunk = (await reader.read().catch(() => ({}))).value); count += chunk.length) {
      if (count + chunk.length > content.length) throw new Error(`${name} is not the file that was built. ${CURE}`);
      content.set(chunk, count);
      onBytes(chunk.length);
    }
    if (count < content.length) {
      const [came, due] = [count, content.length].map((bytes) => bytes.toLocaleString("en"));
      throw new Error(`${name} is cut off: ${came} of its ${due} bytes came. ${CURE}`);
    }
    // Browsers compute hashes only over https and on loopback.
    if (crypto.subtle && hex(await crypto.subtle.digest("SHA-256", content)) !== this.record(name).sha256) {
      throw new Error(`${name} is not the file that was built. ${CURE}`);
    }
  }
}
