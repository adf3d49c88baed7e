// The heat map's page. It holds no text of the user's: that arrives in messages.

/** `view` and `out` are the addresses of those folders, and `origin` is where they may load from. */
export function page(view: string, out: string, origin: string): string {
  return `<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src ${origin}; style-src ${origin}">
  <link rel="stylesheet" href="${view}/heatMap.css">
  <title>Heat map</title>
</head>
<body>
  <form id="query">
    <input id="expression" aria-label="Expression" placeholder="An expression, or a buffer" spellcheck="false">
    <select id="over" aria-label="What to draw">
      <option value="launch">in all work-items</option>
      <option value="group">in this group</option>
      <option value="buffer">as a buffer</option>
    </select>
    <select id="component" aria-label="Component" hidden></select>
    <button>Draw</button>
  </form>
  <p id="notice" role="status"></p>
  <div id="figure" hidden>
    <p id="frame"></p>
    <div id="map"><canvas id="cells"></canvas><div id="chosen"></div></div>
    <p id="scale"><span id="low"></span><canvas id="ramp"></canvas><span id="high"></span></p>
    <p id="legend"></p>
    <p id="pointed"></p>
  </div>
  <script type="module" src="${out}/heatMap.js"></script>
</body>
</html>`;
}
