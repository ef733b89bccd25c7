// Package report gives every device print and assert, as a pass over tile IR.
//
// [Instrument] turns a kernel's prints and asserts into atomics, stores and exits, so no back end knows of either op.
// Formats and positions stay on the host, in a [Table]. The kernel writes to two zeroed buffers of 64-bit little-endian words:
//
//	site  x y z  value…                                    the failure record, which is one launch's own
//	claimed  dropped  | site  x y z  value…  | site …      the print buffer, which launches share
//
// A record starts with its site's number, counted from 1, and then the program id. A failing program claims the failure
// record with a compare-and-swap, so that the first wins, and ends or goes on without a trap: the device stays usable. A print
// claims room with an atomic add, puts the launch's tag above the site's number, and writes a row of values for each
// element. When the buffer is full it counts its lines as dropped. [Tables.Print] sorts records by program, so the text
// does not depend on scheduling.
//
// A program that waits for another would wait for ever if that one failed. So each turn of such a loop looks at the
// failure record, and ends the program once that is claimed.
package report
