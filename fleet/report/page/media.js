// Images and audio, from the page's own attachments.

function thumbnail(run, path) {
  const image = path && attachment(run, path).image;
  return image && el("img.thumbnail", { src: image, alt: "", loading: "lazy", decoding: "async" });
}

const absence = (path, file) => el("p.absent", null, el("code", null, path), ` is not in this report: ${file.absent}.`);

function media(run, path) {
  const file = attachment(run, path), name = path.split("/").pop().replace(/^([0-9a-f]{8})[0-9a-f]{56}\./, "$1….");
  if (file.absent) return absence(path, file);
  const onerror = () => frame.replaceWith(absence(path, { absent: "this browser cannot decode it" }));
  const onclick = () => frame.classList.toggle("large");
  const content = file.audio
    ? el("audio", { controls: "", src: file.audio, "aria-label": name, onerror })
    : el("button.zoom", { type: "button", title: "Change the size", onclick }, el("img", { src: file.image, alt: name, onerror }));
  const frame = el("figure", null, content, el("figcaption", { title: path }, name, file.reduced && " (a reduced copy)"));
  return frame;
}
