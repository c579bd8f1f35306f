"""The HTML report's style sheet."""

STYLE = """
:root { color-scheme: light dark; --page: #fff; --ink: #1c2128;
  --faint: #59636e; --rule: #d8dee4; --panel: #f6f8fa; --good: #1a7f37;
  --bad: #cf222e; --odd: #9a6700 }
@media (prefers-color-scheme: dark) { :root { --page: #0d1117; --ink: #e6edf3;
  --faint: #9198a1; --rule: #30363d; --panel: #161b22; --good: #3fb950;
  --bad: #f85149; --odd: #d29922 } }
body { font: 14px/1.45 system-ui, sans-serif; color: var(--ink);
  background: var(--page); max-width: 1200px; margin: 0 auto;
  padding: 16px 24px 48px }
h1 { font-size: 22px; margin: 0 0 8px }
h2 { font-size: 17px; margin: 28px 0 8px; overflow-wrap: anywhere }
h3 { font-size: 15px; margin: 22px 0 8px; padding-bottom: 3px;
  border-bottom: 1px solid var(--rule) }
p { margin: 6px 0 }
a { color: inherit }
pre, .code, summary, .tests { font: 12.5px/1.6 ui-monospace, monospace }
pre { background: var(--panel); padding: 8px 12px; margin: 4px 0 8px;
  overflow-x: auto; border-radius: 4px }
summary { cursor: pointer }
table { border-collapse: collapse }
.scroll { overflow-x: auto }
th, td { text-align: left; vertical-align: baseline; padding: 2px 20px 2px 0 }
th, .note, .skip { color: var(--faint); font-weight: normal }
td.code { white-space: pre }
td.question { white-space: nowrap }
td.answer { width: 9ch }
td.number { text-align: right; font-variant-numeric: tabular-nums }
td svg { width: 400px; display: block; transform: translateY(2px) }
.passed, .pass, .yes { color: var(--good) }
.failed, .fail, .no, .trapped { color: var(--bad) }
.incomplete, .usage, .unknown, .known, .warning { color: var(--odd) }
.badge { font-weight: bold; border: 1.5px solid; border-radius: 4px;
  padding: 0 7px; margin-right: 8px }
.tests { margin-left: 16px }
.tests div { margin-left: 1.06em }
.tests b { display: inline-block; width: 6ch }
.parts { display: flex; flex-wrap: wrap; column-gap: 32px }
.parts > div { flex: 1 1 100%; min-width: 0 }
.parts > .results, .parts > .machine { flex-basis: 440px }
.metrics > div { columns: 340px }
.metrics p { display: flex; gap: 8px; margin: 0; padding: 1px 24px 1px 0;
  align-items: baseline; break-inside: avoid; white-space: nowrap }
.metrics .code { flex: 1; white-space: normal; overflow-wrap: anywhere }
.machine span { display: inline-block; white-space: pre-wrap;
  word-break: break-all }
.machine td.note { white-space: nowrap }
.charts { display: grid; gap: 12px 32px;
  grid-template-columns: repeat(auto-fill, minmax(min(440px, 100%), 1fr)) }
figure { margin: 0; break-inside: avoid }
figcaption { font-weight: 600 }
.charts text { font-size: 11px; fill: var(--faint); text-anchor: middle }
.charts line { stroke: var(--rule) }
.charts polyline { fill: none; stroke-width: 2 }
.legend span { display: inline-block; margin-right: 14px; font-size: 12px }
.legend i { display: inline-block; width: 14px; height: 4px;
  margin: 0 5px 2px 0 }
.locality th, .locality td { padding: 4px 12px; text-align: right;
  white-space: nowrap; border: 2px solid var(--page);
  font-variant-numeric: tabular-nums; print-color-adjust: exact }
.locality th { white-space: normal; width: 5.5em }
.locality .bar { text-align: center; width: auto;
  color: var(--ink); font-weight: 600;
  border-bottom-color: var(--rule) }
.locality small { display: block }
.heat0 { background: var(--panel) }
.heat1 { background: #fde5c3; color: #000 }
.heat2 { background: #f6b26b; color: #000 }
.heat3 { background: #b84f0a; color: #fff; font-weight: bold }
.heat4 { background: #6b2504; color: #fff; font-weight: bold }
.flame svg { width: 100%; height: auto; border-radius: 4px }
.flame g:hover rect { stroke: #000 }
"""
