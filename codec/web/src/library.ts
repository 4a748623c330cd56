// One instance of the WebAssembly module, whose other side is codec/core/bindings/web/module.c.
import { Z_FINISH, Z_STREAM_END, ZStream, zlibInflate, zlibInflateInit2 } from "pako";
import { type ErrorCode, IsthmusError } from "./errors.js";

/** Equal keys stand for equal bytes. */
export interface ModelFile {
  key: number;
  bytes: Uint8Array;
}

/** A limit of 0 stands for the default. */
export interface Settings {
  maxPixels: number;
  maxMemory: number;
  texture: boolean;
}

/** Only the second, which is larger, has `restore`. */
export type ModuleName = "decoding" | "restoring";

type Call = "openModel" | "describe" | "decode" | "restore";

type Exports = Record<Call, (...values: number[]) => void> & {
  memory: WebAssembly.Memory;
  _initialize(): void;
  allocate(size: number): number;
  release(address: number): void;
  closeModel(model: number): void;
  lendModel(address: number, size: number): void;
  configure(maxPixels: number, maxMemory: number, texture: number): void;
};

const OPEN_MODELS = 6;
const RAW_DEFLATE = -15;

export class Library {
  #exports!: Exports;
  #given: Record<string, number | string | ArrayBuffer> = {};
  /** By key, the least recently used first. */
  readonly #models = new Map<number, number>();
  /** The addresses of model files, by key. Only a few shipped ones are ever lent, so they stay. */
  readonly #lent = new Map<number, number>();

  static async start(module: WebAssembly.Module): Promise<Library> {
    const library = new Library();
    const instance = await WebAssembly.instantiate(module, { host: library.#imports() });
    library.#exports = instance.exports as Exports;
    library.#exports._initialize();
    return library;
  }

  get memorySize(): number {
    return this.#exports.memory.buffer.byteLength;
  }

  /** For the calls that follow. The library seeks among `lent` for any model that it is not given. */
  configure({ maxPixels, maxMemory, texture }: Settings, lent: ModelFile[] = []): void {
    this.#exports.configure(maxPixels, maxMemory, +texture);
    for (const { key, bytes } of lent) {
      const address = this.#lent.get(key) ?? this.#put(bytes);
      this.#lent.set(key, address);
      this.#exports.lendModel(address, bytes.length);
    }
  }

  /** Returns what the call gave by name, or throws the library's error. */
  call<Given>(name: Call, bytes: Uint8Array, ...values: number[]): Given {
    const address = this.#put(bytes);
    this.#exports[name](address, bytes.length, ...values);
    this.#exports.release(address);
    const { code, message, ...given } = this.#given;
    this.#given = {};
    if (code) throw new IsthmusError(code as ErrorCode, message as string);
    return given as Given;
  }

  /** The address of the opened model, or 0 for none. It lasts until this is next called. */
  model(file: ModelFile | undefined): number {
    if (!file) return 0;
    const model = this.#models.get(file.key) ?? this.call<{ model: number }>("openModel", file.bytes).model;
    this.#models.delete(file.key);
    this.#models.set(file.key, model);
    if (this.#models.size > OPEN_MODELS) {
      const [[key, oldest]] = this.#models;
      this.#models.delete(key);
      this.#exports.closeModel(oldest);
    }
    return model;
  }

  #put(bytes: Uint8Array): number {
    const address = bytes.length < 2 ** 31 ? this.#exports.allocate(bytes.length) : 0;
    if (!address) throw new IsthmusError("memory", "there is not enough memory");
    this.#view(address, bytes.length).set(bytes);
    return address;
  }

  /** Addresses from 2 GiB up arrive as negative numbers. */
  #view(address: number, size?: number): Uint8Array<ArrayBuffer> {
    return new Uint8Array(this.#exports.memory.buffer as ArrayBuffer, address >>> 0, size);
  }

  #text(address: number): string {
    const rest = this.#view(address);
    return String.fromCharCode(...rest.subarray(0, rest.indexOf(0)));
  }

  #imports(): WebAssembly.ModuleImports {
    return {
      number: (name: number, value: number) => {
        this.#given[this.#text(name)] = value;
      },
      text: (name: number, address: number) => {
        this.#given[this.#text(name)] = this.#text(address);
      },
      bytes: (name: number, address: number, size: number) => {
        this.#given[this.#text(name)] = this.#view(address, size).slice().buffer;
      },
      inflate: (stream: number, streamSize: number, output: number, size: number) =>
        inflatesExactly(this.#view(stream, streamSize), this.#view(output, size)),
    };
  }
}

function inflatesExactly(input: Uint8Array, output: Uint8Array<ArrayBuffer>): boolean {
  const stream = new ZStream();
  zlibInflateInit2(stream, RAW_DEFLATE);
  Object.assign(stream, { input, avail_in: input.length, output, avail_out: output.length });
  return zlibInflate(stream, Z_FINISH) === Z_STREAM_END && !stream.avail_in && !stream.avail_out;
}
