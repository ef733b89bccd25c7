// Package report gives every device print, assert and checked mode, as passes over tile IR.
//
// [Instrument] hands a kernel a pointer to a zeroed buffer, which launches may share, and turns its prints and asserts into
// atomics, stores and exits. No back end knows of either op. Formats and positions stay on the host, in a [Table], with
// which [Decode] turns the buffer into lines and an error. It is made of 64-bit little-endian words:
//
//	claimed  dropped  | site  x y z  value…  | site  x y z  value…  | …
//	                    the first failure      the records of prints
//
// A record starts with the launch's tag above its site's number, counted from 1, and then the program id.
// A failing program claims the failure's
// record with a compare-and-swap, so that the first wins, and ends without a trap: the device stays usable. A print
// claims room with an atomic add, and writes a row of values for each element. When the buffer is full it counts its
// lines as dropped. Decode sorts records by program, so the text does not depend on scheduling.
//
// [Check] is checked mode. It only adds asserts, so it runs before Instrument, and the interpreter can run its result.
package report
