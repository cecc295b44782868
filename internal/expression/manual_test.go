package expression

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

const manual = "../../docs/expressions.md"

var update = flag.Bool("update", false, "rewrite the functions of docs/expressions.md")

func functionTables() string {
	var page strings.Builder
	cell := strings.NewReplacer("|", `\|`).Replace
	for _, family := range families {
		fmt.Fprintf(&page, "\n### %s\n\n| function | gives | example |\n| --- | --- | --- |\n", family.title)
		for _, fn := range family.functions {
			source, result, _ := strings.Cut(fn.example, " → ")
			fmt.Fprintf(&page, "| `%s` | %s | `%s` → `%s` |\n", fn.signature(), cell(fn.help), cell(source), cell(result))
		}
	}
	return page.String()
}

func readManual(t *testing.T) (written, generated string) {
	t.Helper()
	const marker = "-run Manual -update -->\n"
	page, err := os.ReadFile(manual)
	written, generated, found := strings.Cut(string(page), marker)
	if !found {
		t.Fatalf("%s has no line that ends in %q (%v)", manual, marker, err)
	}
	return written + marker, generated
}

func TestTheManualHasEveryFunction(t *testing.T) {
	written, generated := readManual(t)
	switch want := functionTables(); {
	case *update:
		if err := os.WriteFile(manual, []byte(written+want), 0o666); err != nil {
			t.Fatal(err)
		}
	case generated != want:
		t.Error("docs/expressions.md is stale; run this test with -update")
	}
}

func TestTheManualsExamples(t *testing.T) {
	written, _ := readManual(t)
	var examples cases
	for _, m := range regexp.MustCompile("`([^`]+)` → `([^`]+)`").FindAllStringSubmatch(written, -1) {
		examples = append(examples, [2]string{strings.ReplaceAll(m[1], `\|`, "|"), m[2]})
	}
	if len(examples) == 0 {
		t.Fatal("no example was found")
	}
	examples.give(t)
}
