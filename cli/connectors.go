package cli

import (
	_ "github.com/tranche/tranche/connector/file/parquet" // the file source reads it too
	"github.com/tranche/tranche/jobfile"
	"github.com/tranche/tranche/jobfile/httpjob"
	"github.com/tranche/tranche/jobfile/natsjob"
	"github.com/tranche/tranche/jobfile/sqljob"
)

// connectors lists what a job file can name besides files.
func connectors() []jobfile.Connector {
	return []jobfile.Connector{sqljob.Connector(), httpjob.Connector(), natsjob.Connector(), sqljob.Events()}
}
