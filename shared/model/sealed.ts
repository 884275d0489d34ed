/** Secret bytes that cannot print: JSON, string conversion and `console.log` all see a placeholder. */
export class Sealed {
  // Kubernetes sends and takes base64, so a fan-out never re-encodes.
  readonly #base64: string;

  private constructor(base64: string) {
    this.#base64 = base64;
  }

  /** Text is taken as UTF-8. */
  static of(content: string | Uint8Array): Sealed {
    return new Sealed(Buffer.from(content).toString('base64'));
  }

  /** For canonical, padded base64, as an API server sends it. */
  static ofBase64(base64: string): Sealed {
    return new Sealed(base64);
  }

  get byteLength(): number {
    return Buffer.byteLength(this.#base64, 'base64');
  }

  equals(other: Sealed | undefined): boolean {
    return other !== undefined && this.#base64 === other.#base64;
  }

  reveal(): Buffer {
    return Buffer.from(this.#base64, 'base64');
  }

  revealBase64(): string {
    return this.#base64;
  }

  toString(): string {
    return '[sealed]';
  }

  toJSON(): string {
    return this.toString();
  }
}

export type SecretData = ReadonlyMap<string, Sealed>;

export const dataBytes = (data: SecretData): number =>
  [...data.values()].reduce((total, value) => total + value.byteLength, 0);

export const sameData = (a: SecretData, b: SecretData): boolean =>
  a.size === b.size && [...a].every(([key, value]) => value.equals(b.get(key)));

export interface ChangedKeys {
  readonly added: string[];
  readonly changed: string[];
  readonly removed: string[];
}

export function changedKeys(old: SecretData = new Map(), next: SecretData = new Map()): ChangedKeys {
  return {
    added: [...next.keys()].filter((key) => !old.has(key)),
    changed: [...next]
      .filter(([key, value]) => old.has(key) && !value.equals(old.get(key)))
      .map(([key]) => key),
    removed: [...old.keys()].filter((key) => !next.has(key)),
  };
}
