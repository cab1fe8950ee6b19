/** Decodes the gateway's binary frames. A map of `dtype`, `shape` and `data` becomes an NdArray. */

const TYPED_ARRAYS = {
  bool: Uint8Array,
  uint8: Uint8Array,
  int8: Int8Array,
  uint16: Uint16Array,
  int16: Int16Array,
  uint32: Uint32Array,
  int32: Int32Array,
  int64: BigInt64Array,
  float32: Float32Array,
  float64: Float64Array,
};
const utf8 = new TextDecoder();

/** @param {ArrayBuffer} buffer */
export function decode(buffer) {
  return new Reader(buffer).value();
}

class Reader {
  #at = 0;
  #view;

  /** @param {ArrayBuffer} buffer */
  constructor(buffer) {
    this.#view = new DataView(buffer);
  }

  /** @returns {any} */
  value() {
    const view = this.#view;
    const tag = this.#unsigned(1);
    if (tag < 0x80) return tag;
    if (tag < 0x90) return this.#map(tag - 0x80);
    if (tag < 0xa0) return this.#list(tag - 0x90);
    if (tag < 0xc0) return utf8.decode(this.#bytes(tag - 0xa0));
    if (tag >= 0xe0) return tag - 0x100;
    if (tag === 0xc0) return null;
    if (tag === 0xc2 || tag === 0xc3) return tag === 0xc3;
    if (tag >= 0xc4 && tag <= 0xc6) return this.#bytes(this.#unsigned(1 << (tag - 0xc4)));
    if (tag === 0xca) return view.getFloat32(this.#advance(4));
    if (tag === 0xcb) return view.getFloat64(this.#advance(8));
    if (tag >= 0xcc && tag <= 0xcf) return this.#unsigned(1 << (tag - 0xcc));
    if (tag === 0xd0) return view.getInt8(this.#advance(1));
    if (tag === 0xd1) return view.getInt16(this.#advance(2));
    if (tag === 0xd2) return view.getInt32(this.#advance(4));
    if (tag === 0xd3) return Number(view.getBigInt64(this.#advance(8)));
    if (tag >= 0xd9 && tag <= 0xdb) return utf8.decode(this.#bytes(this.#unsigned(1 << (tag - 0xd9))));
    if (tag === 0xdc || tag === 0xdd) return this.#list(this.#unsigned(2 << (tag - 0xdc)));
    if (tag === 0xde || tag === 0xdf) return this.#map(this.#unsigned(2 << (tag - 0xde)));
    throw new Error(`unsupported msgpack type 0x${tag.toString(16)}`);
  }

  /** @param {number} size */
  #advance(size) {
    this.#at += size;
    return this.#at - size;
  }

  /** @param {number} size */
  #unsigned(size) {
    let value = 0;
    for (let byte = 0; byte < size; byte++) value = value * 256 + this.#view.getUint8(this.#at++);
    return value;
  }

  /** @param {number} size */
  #bytes(size) {
    return new Uint8Array(this.#view.buffer, this.#advance(size), size);
  }

  /** @param {number} length */
  #list(length) {
    return Array.from({ length }, () => this.value());
  }

  /** @param {number} length */
  #map(length) {
    const map = Object.fromEntries(Array.from({ length }, () => [this.value(), this.value()]));
    if (length !== 3 || !map.dtype || !(map.data instanceof Uint8Array)) return map;
    // The copy aligns the bytes, and lets the rest of the frame be collected.
    const data = new TYPED_ARRAYS[/** @type {keyof typeof TYPED_ARRAYS} */ (map.dtype)](
      map.data.slice().buffer,
    );
    return { shape: map.shape, data: data instanceof BigInt64Array ? Float64Array.from(data, Number) : data };
  }
}
