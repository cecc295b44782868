// Own-stage is the tranche command with one more stage, which job files name as `use: vat`.
//
//	go run ./examples/own-stage run examples/own-stage/job.yaml
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/cli"
	"github.com/tranche/tranche/jobfile"
	"github.com/tranche/tranche/record"
)

// sale is the fields that the stage reads, and taxed those that it sets.
type sale struct {
	Country string
	Net     record.Decimal
}

type taxed struct {
	VAT record.Decimal `json:"vat"`
}

var percent = map[string]int64{"DE": 19, "FR": 20, "NL": 21}

func vat(_ context.Context, s sale) (taxed, error) {
	rate, known := percent[s.Country]
	if !known {
		return taxed{}, tranche.Reject(fmt.Errorf("there is no rate for %q", s.Country))
	}
	return taxed{s.Net.Mul(record.NewDecimal(rate, 2)).Round(2)}, nil
}

func main() { os.Exit(cli.Main(jobfile.Use("vat", vat))) }
