// Prints what each URL among its arguments gives. A runtime reads its proxy and its authorities only as it starts.

import { load } from "./loading.ts";

const network = { resolve: async () => ["127.0.0.1"], isPublic: (address) => address === "127.0.0.1" };
for (const url of process.argv.slice(2))
  console.log(await load(url, { network }).then(String, (error) => error.message));
