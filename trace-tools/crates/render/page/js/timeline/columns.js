// Unpacks the columns of numbers that `src/page/timeline/columns.rs` packs, and describes.

/** @param {string} text */
async function inflate(text) {
  const binary = atob(text);
  const packed = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) packed[at] = binary.charCodeAt(at);
  const { readable, writable } = new DecompressionStream("deflate");
  const writer = writable.getWriter();
  const [bytes] = await Promise.all([
    new Response(readable).arrayBuffer(),
    writer.write(packed),
    writer.close(),
  ]);
  return new Uint8Array(bytes);
}

/** Each column is read from its start on, a part at a time. */
export class Columns {
  /** @param {string} text */
  static async unpack(text) {
    return new Columns(await inflate(text));
  }

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    /** What is still unread of each. @type {Map<string, Float64Array>} */
    this.unread = new Map();
    const fields = new DataView(bytes.buffer);
    for (let at = 0; at < bytes.length; ) {
      const name = String.fromCharCode(...bytes.subarray(at + 1, at + 1 + bytes[at]));
      at += 1 + name.length;
      const [values, width] = [new Float64Array(fields.getUint32(at, true)), bytes[at + 4]];
      at += 5;
      for (let plane = 0, weight = 1; plane < width; plane++, weight *= 256, at += values.length) {
        for (let index = 0; index < values.length; index++) values[index] += bytes[at + index] * weight;
      }
      this.unread.set(name, values);
    }
  }

  /** @param {string} name @param {number} [count] Without it, all the rest. */
  take(name, count) {
    const values = this.unread.get(name) ?? new Float64Array();
    this.unread.set(name, values.subarray(count ?? values.length));
    return values.subarray(0, count);
  }

  /** @param {string} name @param {number} [count] */
  takeSigned(name, count) {
    const [values, signs] = [this.take(name, count), this.take(`${name}.sign`, count)];
    for (let index = 0; index < values.length; index++) if (signs[index]) values[index] *= -1;
    return values;
  }

  /** @param {string} name @param {Float64Array} known Ascending. @param {number} count */
  takeNear(name, known, count) {
    const [times, steps] = [this.takeSigned(name, count), this.takeSigned(`${name}.step`, count)];
    for (let index = 0, place = 0; index < count; index++) {
      place += steps[index];
      times[index] += known[place];
    }
    return times;
  }
}

/** A value that was packed as itself plus one, or as 0 for none. @param {number} packed */
export const optional = (packed) => (packed === 0 ? null : packed - 1);
