// Opens the native library, closes it as Deno does when an isolate ends, and then runs a model.
import { coreFolder, cString } from "../../ffi/library.ts";
import { symbols } from "../../ffi/symbols.ts";
import { engineFor, jobOf } from "../support/in-process.ts";

const first = Deno.dlopen(`${coreFolder()}/libplumbline.so`, symbols);
first.symbols.pl_init(false);
first.symbols.pl_backend_load_cpu(cString(coreFolder()), cString(""));
first.close();
console.log(engineFor(Deno.args[0])([jobOf([1, 2, 3])])[0].finish);
