/** Just enough colour for what a firmware agent prints: C and its relatives, scripts, diffs and build logs. */

export type Span = Readonly<{ kind: string | undefined; text: string }>;

const MAX_CHARS = 20_000;
const STRING = String.raw`(?<string>"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')`;
const NUMBER = String.raw`(?<number>\b(?:0x[\da-fA-F]+|\d+(?:\.\d+)?)[uUlLfF]*\b)`;
const KEYWORD =
  String.raw`(?<keyword>^#[a-z]+|\b(?:break|case|char|class|const|continue|def|default|do|done|double|elif|else|` +
  "enum|export|extern|false|fi|float|fn|for|from|if|import|inline|int|let|long|pub|return|short|sizeof|static|" +
  String.raw`struct|switch|then|true|typedef|u?int\d+_t|union|unsigned|void|volatile|while)\b)`;

const grammar = (comment: string) =>
  new RegExp(`(?<comment>${comment})|${STRING}|${KEYWORD}|${NUMBER}`, "gm");

const GRAMMARS: readonly (readonly [languages: RegExp, grammar: RegExp])[] = [
  [/^(?:c|h|cpp|c\+\+|rust|rs|js|ts|json|go|ld)$/, grammar(String.raw`//.*|/\*[^]*?(?:\*/|$(?![^]))`)],
  [/^(?:sh|bash|shell|python|py|ya?ml|toml|make|makefile|cmake)$/, grammar(String.raw`(?:^|\s)#.*`)],
  [/^(?:diff|patch)$/, /(?<comment>^(?:@@|\+\+\+ |--- ).*)|(?<added>^\+.*)|(?<removed>^-.*)/gm],
  // GCC, Clang, Keil and IAR, but not a closing "0 errors".
  [
    /^log$/,
    /^(?:(?<error>.*?(?:\b(?:error|fatal)(?: \w{2,8}|\[\w{2,8}\])?:|undefined reference|: \*\*\* ).*)|(?<warning>.*?\bwarning(?: \w{2,8}|\[\w{2,8}\])?:.*))/gim,
  ],
];

export function highlight(code: string, language: string): Span[] {
  const pattern = GRAMMARS.find(([languages]) => languages.test(language.toLowerCase()))?.[1];
  if (!pattern || code.length > MAX_CHARS) return [{ kind: undefined, text: code }];
  const spans: Span[] = [];
  let end = 0;
  for (const match of code.matchAll(pattern)) {
    const kind = Object.entries(match.groups ?? {}).find(([, text]) => text !== undefined)?.[0];
    spans.push({ kind: undefined, text: code.slice(end, match.index) }, { kind, text: match[0] });
    end = match.index + match[0].length;
  }
  return [...spans, { kind: undefined, text: code.slice(end) }];
}
