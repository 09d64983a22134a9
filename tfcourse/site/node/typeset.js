// Typesets each page's formulas with MathJax, and prints their HTML and the styles that it needs.

const { readFileSync } = require("node:fs");
const mathjax = require(require.resolve("mathjax", { paths: ["."] }));

async function main(pages) {
  const MathJax = await mathjax.init({ loader: { load: ["input/tex-full", "output/chtml", "a11y/assistive-mml"] } });
  const { adaptor, output } = MathJax.startup;
  const typeset = pages.map(({ formulas, fonts }) => {
    output.clearCache();
    output.font.options.fontURL = fonts;
    const html = formulas.map(({ tex, display }) => adaptor.outerHTML(MathJax.tex2chtml(tex, { display })));
    return { html, css: adaptor.textContent(MathJax.chtmlStylesheet()) };
  });
  process.stdout.write(JSON.stringify(typeset));
}

main(JSON.parse(readFileSync(0, "utf-8")));
