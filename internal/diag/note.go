package diag

// Note is a remark on a place in a kernel that is no mistake, such as why it is compiled to slower code than it might be.
type Note struct {
	Pos  Pos
	Text string
}
