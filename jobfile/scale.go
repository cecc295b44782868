package jobfile

import (
	"github.com/tranche/tranche"
	"github.com/tranche/tranche/jobfile/internal/option"
)

var partitionKeys = option.Section[stepReader]{Title: "`partition`", Keys: []option.Key[stepReader]{
	option.Of("count", option.Int(1, 1024), "How many parts there are at most. The source must be files, `sql` with a `key`, or a group.",
		func(s *stepReader, n int) { s.with(tranche.Partitions(n)) }).Required(),
}}

func (s *stepReader) readPartition(n option.Node) { partitionKeys.Read(n, s) }

func (s *stepReader) readRemote(n option.Node) {
	for _, c := range s.connectors {
		if c.Remote != nil {
			s.with(c.Remote.Build(n, nil))
			return
		}
	}
	n.Mistake("this program has no connector for remote work")
}
