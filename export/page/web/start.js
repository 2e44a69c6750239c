// This is no module, since a browser runs no module in a page that is opened as a file, and the page has to say so.
{
  const [status, error] = ["status", "error"].map((id) => document.getElementById(id));
  const refuse = (message) => ([status.textContent, error.textContent] = ["", message]);
  if (location.protocol === "file:") {
    refuse(
      "A browser cannot load the voice from a page that is opened as a file. In this folder, run " +
        "“python -m http.server 8123 --bind 127.0.0.1”, and then open http://127.0.0.1:8123.",
    );
  } else {
    status.textContent = "Loading…";
    import("./page.js").catch(() => refuse("The page's scripts are missing or cut off. Copy the whole bundle to the host again."));
  }
}
