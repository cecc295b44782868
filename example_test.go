package tranche_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/connector/file"
	"github.com/tranche/tranche/ledger/sqlite"
	"github.com/tranche/tranche/record"
)

type Order struct {
	OrderID int64
	Email   string
	Qty     int64
	Price   record.Decimal
}

type Invoice struct {
	OrderID int64
	Email   string
	Total   record.Decimal
}

func price(_ context.Context, o Order) (Invoice, error) {
	if o.Qty <= 0 {
		return Invoice{}, tranche.Reject(errors.New("quantity must be positive"))
	}
	return Invoice{o.OrderID, strings.ToLower(o.Email), o.Price.Mul(record.NewDecimal(o.Qty, 0))}, nil
}

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "billing")
	if err != nil {
		log.Fatal(err)
	}
	ledger, err := sqlite.Open(ctx, filepath.Join(dir, "ledger.db"))
	if err != nil {
		log.Fatal(err)
	}

	orders := tranche.From(file.CSV[Order]("examples/orders/orders.csv"))
	priced := tranche.Map(orders, "price", price)
	load := priced.To("invoices", file.Write[Invoice](filepath.Join(dir, "invoices.jsonl"))).Step("load", tranche.MaxFailed(10))

	report, err := tranche.NewEngine(ledger).Run(ctx, tranche.Job{Name: "billing", Steps: []tranche.Step{load}}, nil)
	if err := errors.Join(err, ledger.Close(), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Status, report.Read, report.Written, report.Failed)
	// Output: completed 10 8 2
}
