// Every step is drawn already. The slider only chooses which one is seen.
for (const steps of document.querySelectorAll(".steps")) {
  const slider = steps.querySelector("input");
  const show = () => {
    for (const part of steps.querySelectorAll("[data-step]")) {
      part.style.display = part.dataset.step === slider.value ? "inline" : "none";
    }
  };
  slider.addEventListener("input", show);
  show();
}
