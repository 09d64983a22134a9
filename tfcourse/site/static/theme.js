// Mends to the theme's accessibility.

// Code and formulas that scroll sideways must be reachable by keyboard.
document.querySelectorAll("article pre, article div.math").forEach((wide) => (wide.tabIndex = 0));

// This label hides part of the button's visible text from voice control.
document.querySelectorAll(".search-button-field").forEach((button) => button.removeAttribute("aria-label"));

// The title and the search button lie outside every landmark.
Object.assign(document.querySelector(".bd-sidebar-primary") ?? {}, { role: "complementary", ariaLabel: "The course" });

// A formula that is wider than a phone scrolls, and the keyboard must be able to scroll it too.
addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  for (const formula of document.querySelectorAll("mjx-container[display]")) {
    if (formula.scrollWidth > formula.clientWidth) formula.tabIndex = 0;
  }
});
