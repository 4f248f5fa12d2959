/**
 * Minimal syntax highlighting for what a firmware agent prints: C-like languages, scripts, diffs and build
 * logs.
 */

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
];

// These match the diagnostics of GCC, Clang, Keil and IAR, but not a summary such as "0 errors".
const CODE = String.raw`(?: \w{2,8}|\[\w{2,8}\])?:`;
const ERROR = String.raw`\b(?:error|fatal)${CODE}|undefined reference|: \*\*\* `;
const WARNING = String.raw`\bwarning${CODE}`;
const BEFORE_DIAGNOSTIC = new RegExp(`(?=${ERROR}|${WARNING})`, "i");
const CARET = /^[ \t|~]*\^[ \t~^]*$/;
const HUNK = /^@@ -\d+(,\d+)? \+\d/m;
const LONGEST_LINE = 1000;

type Rule = readonly [kind: string | undefined, line: RegExp];

// The first match wins. An excerpt is quoted source code, so "error:" inside it is not a diagnostic.
const LOG_RULES: readonly Rule[] = [
  ["excerpt", /^ +(?:\d+ )?\|/],
  ["excerpt", CARET],
  ["error", new RegExp(ERROR, "i")],
  ["warning", new RegExp(WARNING, "i")],
];
const DIFF_RULES: readonly Rule[] = [
  ["comment", /^(?:@@|\+\+\+ |--- )/],
  ["added", /^\+/],
  ["removed", /^-/],
  [undefined, /^ (?! *(?:\d+ )?\|)/],
  ...LOG_RULES,
];

/** Each line is classified separately and in linear time, so a log needs no length limit. */
function highlightLog(log: string): Span[] {
  const rules = HUNK.test(log) ? DIFF_RULES : LOG_RULES;
  const spans: Span[] = [];
  let plain = "";
  log.split("\n").forEach((line, index, lines) => {
    if (index > 0) plain += "\n";
    const aboveCaret = CARET.test(lines[index + 1] ?? "");
    // cloud-api may join a whole log into one line.
    for (const text of line.length > LONGEST_LINE ? line.split(BEFORE_DIAGNOSTIC) : [line]) {
      const kind = aboveCaret ? "excerpt" : rules.find(([, pattern]) => pattern.test(text))?.[0];
      if (kind) spans.push({ kind: undefined, text: plain }, { kind, text });
      plain = kind ? "" : plain + text;
    }
  });
  return [...spans, { kind: undefined, text: plain }];
}

export function highlight(code: string, language: string): Span[] {
  if (language.toLowerCase() === "log") return highlightLog(code);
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
