/** A map that forgets its oldest entry once it is full. */
export class Recent<V> extends Map<string, V> {
  constructor(private readonly sizeMax: number) {
    super();
  }

  override set(key: string, value: V): this {
    this.delete(key);
    const [oldest] = this.keys();
    if (oldest !== undefined && this.size >= this.sizeMax) this.delete(oldest);
    return super.set(key, value);
  }
}
