// Package tranche moves records through a job in chunks, and accounts for every
// one. A run can be killed at any moment: running it again goes on from its last
// checkpoint, with nothing lost or doubled.
//
// A step starts [From] a source, passes its records through stages such as [Map],
// hands them [Flow.To] its sinks, and is named by [Flow.Step]. An [Engine] runs a
// [Job] of steps, and keeps its progress in a [Ledger].
//
// A stage must give the same result for the same record, since the chunks that
// were open at a crash are worked on again. It is called from many goroutines at once.
package tranche
