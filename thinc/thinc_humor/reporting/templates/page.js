function colorTokens() {
  for (const explanation of document.querySelectorAll(".explanation")) {
    const series = JSON.parse(explanation.dataset.series);
    const select = explanation.querySelector("select");
    select.onchange = () => {
      const values = series[select.value];
      const low = Math.min(...values), high = Math.max(...values);
      explanation.querySelectorAll(".tokens span").forEach((token, index) => {
        token.style.background = `rgb(0 114 178 / ${0.6 * (values[index] - low) / (high - low || 1)})`;
        token.title = values[index].toFixed(3);
      });
      explanation.querySelector(".low").textContent = low.toFixed(2);
      explanation.querySelector(".high").textContent = high.toFixed(2);
      explanation.querySelector(".meaning").textContent = `${select.selectedOptions[0].title}.`;
    };
    select.onchange();
  }
}

// MLflow shows a report from a blob: URL in a sandboxed frame, where browsers block navigation to a fragment.
function scrollToLinkTarget(event) {
  event.preventDefault();
  const target = document.getElementById(event.currentTarget.getAttribute("href").slice(1));
  target.tabIndex = -1; // Moves the keyboard focus too, as navigation does.
  target.focus({ preventScroll: true });
  target.scrollIntoView();
}

if (location.protocol === "blob:") {
  for (const link of document.querySelectorAll('a[href^="#"]')) link.addEventListener("click", scrollToLinkTarget);
}
colorTokens();
