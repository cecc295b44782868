package main

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"own-stage": main}) }

func TestTheExample(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: func(env *testscript.Env) error {
		return os.CopyFS(env.WorkDir+"/examples/own-stage", os.DirFS("."))
	}})
}
