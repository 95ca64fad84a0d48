#include "report/html.h"

#include <arrow/util/base64.h>

#include "base/text.h"

namespace shardsmith::report {
namespace {

// The policy forbids scripts and requests, whatever the page should come to hold.
constexpr const char* kPage = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title>
<style>
:root {{ color-scheme: light dark; --ink: #1c2330; --faint: #5d6778; --line: #dde1e8; --back: #fff; --tint: #f3f5f8; --mark: #2f6fce }}
@media (prefers-color-scheme: dark) {{ :root {{ --ink: #e3e7ee; --faint: #98a2b3; --line: #333b49; --back: #14181f; --tint: #1d232d; --mark: #6aa1f0 }} }}
body {{ font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--back); max-width: 1120px; margin: 0 auto; padding: 24px 20px 48px }}
h1 {{ font-size: 26px; margin: 0; overflow-wrap: anywhere }}
h2 {{ font-size: 18px; margin: 32px 0 10px; padding-bottom: 4px; border-bottom: 1px solid var(--line) }}
h3 {{ font-size: 15px; margin: 18px 0 6px; overflow-wrap: anywhere }}
.note, small, .plots figcaption {{ color: var(--faint); font-size: 13px }}
.scroll {{ overflow-x: auto; margin-bottom: 12px }}
table {{ border-collapse: collapse; font-size: 14px }}
th, td {{ text-align: left; vertical-align: top; padding: 4px 20px 4px 0; border-bottom: 1px solid var(--line) }}
th {{ color: var(--faint); font-weight: 500 }}
td {{ max-width: 440px; overflow-wrap: break-word; unicode-bidi: plaintext }}
.rows td {{ white-space: nowrap; overflow: hidden; text-overflow: ellipsis; max-width: 280px }}
.number {{ text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap }}
.bar {{ display: inline-block; width: 120px; height: 9px; background: var(--tint) }}
.bar span {{ display: block; height: 9px; background: var(--mark) }}
.tag {{ font-size: 12px; padding: 1px 7px; border-radius: 9px; border: 1px solid var(--line); white-space: nowrap }}
.varies {{ color: var(--mark); border-color: var(--mark) }}
figure {{ margin: 0 }}
.plots {{ display: flex; flex-wrap: wrap; gap: 16px 28px; margin-bottom: 12px; align-items: flex-start }}
.plots img {{ display: block; image-rendering: pixelated; background: repeating-conic-gradient(#bbb 0 25%, #eee 0 50%) 0 0 / 12px 12px }}
svg {{ display: block; max-width: 100%; font-size: 11px }}
svg text {{ fill: var(--faint) }} svg rect {{ fill: var(--mark) }} svg line {{ stroke: var(--line) }}
svg path {{ fill: none; stroke: var(--mark); stroke-width: 1.5; stroke-linecap: round }}
.sheet {{ display: grid; grid-template-columns: repeat(auto-fill, minmax(168px, 1fr)); gap: 16px }}
.sheet img, .blank {{ display: block; width: 100%; height: 140px; object-fit: contain; background: var(--tint) }}
.blank {{ display: grid; place-content: center; color: var(--faint); font-size: 13px }}
.sheet figcaption {{ font-size: 13px; white-space: pre-line; overflow-wrap: anywhere; unicode-bidi: plaintext }}
</style></head><body>
<h1>{0}</h1>
<p>{1}</p>
{2}</body></html>
)";

}  // namespace

Html::Html(std::string_view text, size_t limit) {
  for (const char c : printable(text, limit, Lines::kKept)) {
    const bool is_markup = c == '&' || c == '<' || c == '>' || c == '"' || c == '\'';
    markup_ += is_markup ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
}

Html Html::data_url(std::string_view type, std::string_view bytes) {
  Html url = of("data:{};base64,", type);
  url.markup_ += arrow::util::base64_encode(bytes);
  return url;
}

Html table(const std::vector<std::string>& headings, const std::vector<std::vector<Html>>& rows) {
  const auto kind = [&](size_t i) {
    return Html::of(headings[i].starts_with('#') ? R"( class="number")" : "");
  };
  Html head;
  for (size_t i = 0; i < headings.size(); ++i) {
    head += Html::of("<th{}>{}</th>", kind(i),
                     headings[i].substr(headings[i].starts_with('#') ? 1 : 0));
  }
  Html body;
  for (const std::vector<Html>& row : rows) {
    Html cells;
    for (size_t i = 0; i < row.size(); ++i) cells += Html::of("<td{}>{}</td>", kind(i), row[i]);
    body += Html::of("<tr>{}</tr>\n", cells);
  }
  return Html::of(
      R"(<div class="scroll"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>)",
      head, body);
}

Html section(std::string_view title, const Html& contents) {
  return Html::of("<section><h2>{}</h2>\n{}</section>\n", title, contents);
}

Html note(const Html& text) { return Html::of(R"(<p class="note">{}</p>)", text); }

Html share_bar(double share) {
  return Html::of(R"(<span class="bar"><span style="width:{0:.1f}%"></span></span> {0:.1f}%)",
                  100 * share);
}

Html page(const std::string& title, const Html& summary, const Html& sections) {
  return Html::of(kPage, title, summary, sections);
}

}  // namespace shardsmith::report
