package classify

// sizes bound memory. Tests make them small.
var sizes = struct {
	// run is the bytes of events that are sorted at once.
	run int
	// batch is the bytes of events, and page the entities, that a worker is given at once.
	batch, page int
	// marks is how many places in the offsets are remembered.
	marks int
}{run: 12 << 20, batch: 512 << 10, page: 1024, marks: 1024}
