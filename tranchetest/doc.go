// Package tranchetest holds the suites that a source or a sink must pass.
//
// Each runs a small job again and again, with a fault at every effect in turn:
// each change to a file, each commit to the ledger, and each commit to a sink's
// store. The faults are a killed process, a power cut that drops whatever was not
// synced, a second crash during recovery, a full disk, a lost reply, and an owner
// that sleeps through a takeover. After each, the same job must end as a clean run does.
//
// Only what a sink changes through [tranche.Writing.FS] can be taken back by a power cut.
// Records are compared by their JSON.
package tranchetest
