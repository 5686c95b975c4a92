// Serves the web page at `/`.

const PAGE_PATH = /^\/(?:page\/([\w-]+\.\w+))?$/;

/**
 * The page at `/` or one of its files, or undefined if the request is for neither. They hold nothing of the server's,
 * and a browser cannot send a key when it navigates, so they need none. They are loaded on first use.
 */
export async function pageResponse(request: Request): Promise<Response | undefined> {
  if (request.method !== "GET" && request.method !== "HEAD") return undefined;
  const found = PAGE_PATH.exec(URL.parse(request.url, "http://host")?.pathname ?? "");
  return found ? (await import("./files.ts")).fileResponse(found[1] ?? "index.html") : undefined;
}
