package group_test

import (
	"context"
	"fmt"
	"time"

	"github.com/tranche/tranche/connector/file"
	"github.com/tranche/tranche/group"
	"github.com/tranche/tranche/record"
)

type Account struct {
	Balance  record.Decimal
	RedSince *time.Time
}

func book(a Account, e group.Event[int]) (Account, error) {
	if e.Type != "Booked" {
		return a, nil
	}
	data, err := group.DataOf[struct{ Amount record.Decimal }](e)
	if a.Balance = a.Balance.Add(data.Amount); a.Balance.Sign() >= 0 {
		a.RedSince = nil
	} else if a.RedSince == nil {
		a.RedSince = &e.Time
	}
	return a, err
}

var fields = group.Fields{Stream: "account", Position: "seq", Type: "type", Time: "at"}

func Example() {
	accounts := group.All[int](file.CSV[*record.Record]("testdata/events.csv"), fields)
	account := group.Project("account", "1", Account{}, book)
	overdrawn := group.Judge(accounts, "overdrawn", account, func(_ int, a Account, _ time.Time) (bool, error) {
		return a.Balance.Sign() < 0, nil
	})
	delinquent := group.Judge(overdrawn, "delinquent", account, func(_ int, a Account, asOf time.Time) (bool, error) {
		return asOf.Sub(*a.RedSince) > 30*24*time.Hour, nil
	})
	frozen := group.Classify(accounts, "frozen", "1", func(e group.Event[int]) (group.Verdict, error) {
		return map[string]group.Verdict{"Frozen": group.Include, "Unfrozen": group.Exclude}[e.Type], nil
	})

	opts := &group.Options{AsOf: time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC)}
	for m, err := range delinquent.And(frozen.Not()).Members(context.Background(), opts) {
		fmt.Println(m.ID, m.State.Balance, err)
	}
	// Output:
	// 10 -0.10 <nil>
	// 9 -25.00 <nil>
}
