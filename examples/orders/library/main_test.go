package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/jobfile"
	"github.com/tranche/tranche/ledger/sqlite"
)

func TestItWritesWhatTheJobFileWrites(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	example, err := filepath.Abs("..")
	must(err)
	input := filepath.Join(example, "orders.csv")
	t.Chdir(t.TempDir())
	must(run(input, "go.jsonl"))

	file, err := jobfile.Load(filepath.Join(example, "job.yaml"))
	must(err)
	job, params, err := file.Job(map[string]string{"input": input, "out": "yaml.jsonl"})
	must(err)
	ledger, err := sqlite.Open(t.Context(), "ledger.db")
	must(err)
	defer ledger.Close()
	_, err = tranche.NewEngine(ledger).Run(t.Context(), job, &tranche.RunOptions{Params: params})
	must(err)

	fromGo, _ := os.ReadFile("go.jsonl")
	fromYAML, _ := os.ReadFile("yaml.jsonl")
	if bytes.Count(fromGo, []byte("\n")) != 6 || !bytes.Equal(fromGo, fromYAML) {
		t.Errorf("the program wrote\n%s\nand the job file\n%s", fromGo, fromYAML)
	}
}
