// The theme that was chosen in the admin, else the phone's own.
const theme = JSON.parse(localStorage.getItem("adminTheme")) ?? "auto";
const dark = theme === "auto" ? matchMedia("(prefers-color-scheme: dark)").matches : theme === "dark";
document.documentElement.classList.toggle("dark", dark);

addEventListener("DOMContentLoaded", () => {
  const sheet = document.querySelector("dialog");
  sheet?.showModal();
  sheet?.addEventListener("close", () => location.assign(sheet.dataset.back));
});
