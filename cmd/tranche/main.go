// Tranche runs batch jobs that can be killed at any moment and run again.
package main

import (
	"os"

	"github.com/tranche/tranche/cli"
)

func main() { os.Exit(cli.Main()) }
