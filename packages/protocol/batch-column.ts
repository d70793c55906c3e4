const NO_PAGE = Buffer.alloc(0);
/** Each write of text is a call into native code, so short texts gather until they are this long. */
const TEXT_RUN_BYTES = 4_096;
const PAGE_BYTES_MAX = 65_536;

/**
 * Texts and bytes, end to end. It copies them out of the JavaScript heap as they come: the thousands of strings in a step
 * would otherwise outlive several collections, and each of those would copy them all.
 */
export class Column {
  bytes = 0;
  private readonly pages: Uint8Array[] = [];
  private page = NO_PAGE;
  private used = 0;
  private text = '';
  private textBytes = 0;

  /** `bytes` is its length in UTF-8. */
  addText(text: string, bytes: number): void {
    this.text += text;
    this.textBytes += bytes;
    this.bytes += bytes;
    if (this.textBytes >= TEXT_RUN_BYTES) this.storeText();
  }

  /** The caller must leave them unchanged. */
  addBytes(bytes: Uint8Array): void {
    this.storeText();
    this.bytes += bytes.length;
    if (bytes.length >= PAGE_BYTES_MAX) {
      this.closePage();
      this.pages.push(bytes);
    } else {
      this.makeRoom(bytes.length);
      this.page.set(bytes, this.used);
      this.used += bytes.length;
    }
  }

  /** Gives where it ends. */
  copyTo(target: Buffer, start: number): number {
    let at = start;
    this.closePage();
    for (const page of this.pages) {
      target.set(page, at);
      at += page.length;
    }
    return this.textBytes > 0 ? at + target.write(this.text, at) : at;
  }

  private storeText(): void {
    if (this.textBytes === 0) return;
    this.makeRoom(this.textBytes);
    // A lone ASCII character, as comes between binary values, is not worth the call.
    if (this.textBytes === 1) this.page[this.used] = this.text.charCodeAt(0);
    else this.page.write(this.text, this.used);
    this.used += this.textBytes;
    this.text = '';
    this.textBytes = 0;
  }

  private makeRoom(bytes: number): void {
    if (this.used + bytes <= this.page.length) return;
    this.closePage();
    this.page = Buffer.allocUnsafe(Math.max(bytes, Math.min(2 * this.bytes, PAGE_BYTES_MAX)));
  }

  private closePage(): void {
    if (this.used === 0) return;
    this.pages.push(this.page.subarray(0, this.used));
    this.page = this.page.subarray(this.used);
    this.used = 0;
  }
}
