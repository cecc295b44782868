package classify

// The tests' few events fill several runs, batches and pages.
func init() { sizes.run, sizes.batch, sizes.page, sizes.marks = 300, 100, 3, 6 }
