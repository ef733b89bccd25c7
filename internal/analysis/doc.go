// Package analysis finds what holds of a kernel's values, and changes nothing.
//
// [Analyze] gives the runs, alignment and range of each integer and pointer. Of program·64 + iota(64) it knows that the
// elements count up from a multiple of 64. [Memory] says which parameters each access may reach, and [OverlapOf] whether
// two accesses can meet.
//
// Every fact holds when integers wrap, and stays true while ops are added, moved or replaced by equals.
package analysis
