// Package report gives every device print, assert and checked mode, as passes over tile IR.
//
// [Instrument] turns a kernel's prints and asserts into atomics, stores and exits, so no back end knows of either op.
// Formats and positions stay on the host, in a [Table]. The kernel writes to two zeroed buffers of 64-bit little-endian words:
//
//	site  x y z  value…                                    the failure record, which is one launch's own
//	claimed  dropped  | site  x y z  value…  | site …      the print buffer, which launches share
//
// A record starts with its site's number, counted from 1, and then the program id. A failing program claims the failure
// record with a compare-and-swap, so that the first wins, and ends without a trap: the device stays usable. A print
// claims room with an atomic add, puts the launch's tag above the site's number, and writes a row of values for each
// element. When the buffer is full it counts its lines as dropped. [Tables.Print] sorts records by program, so the text
// does not depend on scheduling.
//
// [Check] is checked mode. It only adds asserts, so it runs before Instrument, and the interpreter can run its result.
package report
