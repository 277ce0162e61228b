package build

// WithSlicesOf has a small overlay built as a large one is.
func (b *Builder) WithSlicesOf(names int) *Builder {
	b.sliceSize = names
	return b
}
