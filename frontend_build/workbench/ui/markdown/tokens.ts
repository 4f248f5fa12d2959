/**
 * Tokenizes the agent's Markdown, with adjustments for firmware topics and Chinese text. It never produces
 * HTML.
 */

import { Marked, type MarkedToken, Tokenizer } from "marked";

/** Longer text is shown as plain text, since the parser's worst-case time is more than linear. */
export const MAX_MARKDOWN_CHARS = 100_000;

const CJK = /[\u2e80-\u9fff\uff00-\uffef“”‘’]/;
const STRONG = /^\*\*(?![\s*])((?:`[^`\n]*`|[^*`\n]|\*(?!\*)){0,400}?(?:`[^`\n]*`|[^\s*`\\]))\*\*(?!\*)/;
const BARE_URL = /^(?:https?:\/\/|www\.)[^\s"<>`\u3000-\u303f\uff00-\uffef“”]+/i;
const TAG_WITH_ATTRIBUTES = /^<[a-z][\w-]*(?: +[\w-]+=(?:"[^"\n]*"|'[^'\n]*'))+ *\/?>/i;

const parser = new Marked({
  gfm: true,
  breaks: true,
  tokenizer: {
    // HTML stays plain text, including URLs in its attributes. The Markdown around it is still parsed.
    html: () => undefined,
    tag(source) {
      const raw = TAG_WITH_ATTRIBUTES.exec(source)?.[0];
      return raw
        ? { type: "html", raw, text: raw, inLink: false, inRawBlock: false, block: false }
        : undefined;
    },
    // Only `~~` starts a strikethrough: "3~5 V at 1~2 A" has two ranges.
    del: (source) => (source.startsWith("~~") ? false : undefined),
    // Chinese has no space after a URL, so Chinese punctuation ends a URL, as a closing quote does.
    url(source) {
      const url = BARE_URL.exec(source)?.[0];
      return url ? Tokenizer.prototype.url.call(this, url) : undefined;
    },
  },
  extensions: [
    {
      // CommonMark requires a space beside a ** that touches punctuation, but Chinese text has no spaces.
      name: "cjk-strong",
      level: "inline",
      tokenizer(source, before) {
        const [raw, text] = STRONG.exec(source) ?? [];
        if (raw === undefined || text === undefined) return undefined;
        const around = (before.at(-1)?.raw.slice(-1) ?? "") + source.slice(0, raw.length + 1);
        if (!CJK.test(around)) return undefined;
        return { type: "strong", raw, text, tokens: this.lexer.inlineTokens(text) };
      },
    },
  ],
});

/** The tokens of `text`, or null where it is too long or too deeply nested to parse. */
export function tokenize(text: string): MarkedToken[] | null {
  if (text.length > MAX_MARKDOWN_CHARS) return null;
  try {
    return parser.lexer(text) as MarkedToken[];
  } catch {
    return null;
  }
}

const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: "\u00a0" };

export function decodeEntities(text: string): string {
  return text.replace(/&(amp|lt|gt|quot|apos|nbsp);/g, (entity, name: string) => ENTITIES[name] ?? entity);
}

/**
 * Only http, https and mailto URLs become links. A relative URL names a file on the runner, not a page of
 * this site.
 */
export function isSafeLink(url: string): boolean {
  return /^(?:https?:\/\/|mailto:)/i.test(url);
}
