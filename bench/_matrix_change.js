// Changes one control of the matrix, and gives the seconds until the next frame has been painted.
async ([name, value]) => {
  const field = document.querySelector("[data-matrix-controls]").elements[name];
  const start = performance.now();
  field.value = value;
  field.dispatchEvent(new Event("input", { bubbles: true }));
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return (performance.now() - start) / 1000;
}
