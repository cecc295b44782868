// River inserts jobs that do nothing into an empty PostgreSQL database, and works them all. It is
// the peer of the workload await, in a module of its own so that tranche does not depend on it.
//
//	river URL migrate
//	river URL JOBS
package main

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"os"
	"strconv"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

type item struct {
	ID int `json:"id"`
}

func (item) Kind() string { return "item" }

func main() {
	if len(os.Args) != 3 {
		log.Fatal("give a URL, and migrate or a number of jobs")
	}
	if err := run(context.Background(), os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url, what string) error {
	pool, err := pgxpool.New(ctx, url)
	if err != nil {
		return err
	}
	defer pool.Close()
	if what == "migrate" {
		migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
		if err == nil {
			_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
		}
		return err
	}
	jobs, err := strconv.Atoi(what)
	if err != nil {
		return err
	}
	return work(ctx, pool, jobs)
}

// work has the settings of River's own benchmark.
func work(ctx context.Context, pool *pgxpool.Pool, jobs int) error {
	var left sync.WaitGroup
	left.Add(jobs)
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(context.Context, *river.Job[item]) error {
		left.Done()
		return nil
	}))
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{
		FetchCooldown: 2 * river.FetchCooldownMin, FetchPollInterval: 5 * river.FetchCooldownMin, Workers: workers,
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 2000}},
	})
	if err != nil {
		return err
	}
	const most = 5000
	for from := 0; from < jobs && err == nil; from += most {
		var some []river.InsertManyParams
		for id := from; id < min(from+most, jobs); id++ {
			some = append(some, river.InsertManyParams{Args: item{id}})
		}
		_, err = client.InsertManyFast(ctx, some)
	}
	if err = errors.Join(err, client.Start(ctx)); err != nil {
		return err
	}
	left.Wait()
	return client.Stop(ctx) // it records the last completions
}
