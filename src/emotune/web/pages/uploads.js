// Files on their way to the server, and its answers.
import { request } from "./common.js";

export function upload(route, { file, path }, signal) {
  const body = new FormData();
  body.append("file", file, path);
  return request(route, { method: "POST", body, signal });
}

/** The lines of a streamed answer, as they arrive. */
export async function* jsonLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

/** Each dropped file with its path. Of a folder, only the files that have one of the `suffixes`. */
export async function droppedFiles({ items }, suffixes) {
  // The items are gone once the event is over, so they are taken before anything is awaited.
  const dropped = [...items].filter(({ kind }) => kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const found = dropped.map(([entry, file]) => (entry?.isDirectory ? filesIn(entry, suffixes) : { file, path: file.name }));
  return (await Promise.all(found)).flat();
}

async function filesIn(folder, suffixes) {
  const [reader, entries, files] = [folder.createReader(), [], []];
  for (let some; (some = await new Promise((...settle) => reader.readEntries(...settle))).length; ) entries.push(...some);
  for (const entry of entries.filter(({ name }) => !name.startsWith(".")).sort((a, b) => a.name.localeCompare(b.name))) {
    if (entry.isDirectory) files.push(...(await filesIn(entry, suffixes)));
    else if (suffixes.some((suffix) => entry.name.toLowerCase().endsWith(suffix))) {
      files.push({ file: await new Promise((...settle) => entry.file(...settle)), path: entry.fullPath.slice(1) });
    }
  }
  return files;
}

/** Have the server write recordings' results in a format. */
export function exported(recordings, options) {
  const plain = recordings.map(({ path, seconds, segments, error }) => ({ path, seconds, segments, error }));
  const body = JSON.stringify({ recordings: plain, ...options });
  return request("export", { method: "POST", headers: { "Content-Type": "application/json" }, body });
}
