// Reads and writes the rows of a raw table, at byte offsets that come from the add-on.
'use strict';

/** @typedef {number | bigint | string | undefined} Integer */

/** @param {Integer} value */
const toBigInt = (value = 0) => BigInt(typeof value === 'number' ? Math.round(value) : value);

/** A growable table. Fields are set in its last row, and are zero until then. */
class RowWriter {
  #words = new Uint32Array(256);
  #rowWords;
  #rowStart;

  /** @param {{rowSize: number}} layout */
  constructor({rowSize}) {
    this.#rowWords = rowSize >> 2;
    this.#rowStart = -this.#rowWords;
  }

  addRow() {
    this.#rowStart += this.#rowWords;
    if (this.#rowStart + this.#rowWords > this.#words.length) this.#grow();
    return this;
  }

  #grow() {
    const words = new Uint32Array(4 * this.#words.length);
    words.set(this.#words);
    this.#words = words;
  }

  /** @param {number} offset @param {number} value */
  setUint32(offset, value) {
    this.#words[this.#rowStart + (offset >> 2)] = value;
    return this;
  }

  /** @param {number} offset @param {Integer} value */
  setInt64(offset, value = 0) {
    if (!Number.isSafeInteger(value)) return this.#setBigInt64(offset, toBigInt(value));
    const number = Number(value);
    return this.setUint32(offset, number).setUint32(offset + 4, Math.floor(number / 2 ** 32));
  }

  /** @param {number} offset @param {bigint} value */
  #setBigInt64(offset, value) {
    if (BigInt.asIntN(64, value) !== value)
      throw new RangeError(`${value} does not fit in 64 bits`);
    this.setUint32(offset, Number(value & 0xffffffffn));
    return this.setUint32(offset + 4, Number(value >> 32n));
  }

  getBytes() {
    return new Uint8Array(this.#words.buffer, 0, 4 * (this.#rowStart + this.#rowWords));
  }
}

/**
 * @template T
 * @param {ArrayBuffer} table
 * @param {{rowSize: number}} layout
 * @param {(getUint32: (offset: number) => number, getInt64: (offset: number) => bigint) => T} convertRow
 */
function mapRows(table, {rowSize}, convertRow) {
  const view = new DataView(table);
  let rowOffset = 0;
  /** @param {number} offset */
  const getUint32 = offset => view.getUint32(rowOffset + offset, true);
  /** @param {number} offset */
  const getInt64 = offset => view.getBigInt64(rowOffset + offset, true);
  const results = [];
  for (; rowOffset < table.byteLength; rowOffset += rowSize)
    results.push(convertRow(getUint32, getInt64));
  return results;
}

module.exports = {RowWriter, mapRows, toBigInt};
