package cli

import "github.com/tranche/tranche/jobfile"

// connectors lists what a job file can name besides files.
func connectors() []jobfile.Connector { return nil }
