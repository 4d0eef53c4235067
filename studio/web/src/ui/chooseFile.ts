export function chooseFile(onChosen: (file: File) => void, accept = "") {
  const input = Object.assign(document.createElement("input"), { type: "file", accept });
  input.addEventListener("change", () => input.files?.[0] && onChosen(input.files[0]));
  input.click();
}
