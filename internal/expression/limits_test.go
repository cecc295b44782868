package expression

import (
	"strings"
	"testing"
)

func TestLimitsOfTheSource(t *testing.T) {
	cases{
		{strings.Repeat(" ", maxSource) + "1", `at most 64 KiB long`},
		{"[" + strings.Repeat("a,", maxNodes) + "]", `at most 10000 parts`},
		{"a" + strings.Repeat("+a", maxNesting), `nested at most 200 deep`},
		{strings.Repeat("[", 5000) + strings.Repeat("]", 5000), `nested at most 200 deep`},
		{`1e10001`, `at most 10000 digits`},
		{`name matches "` + strings.Repeat("a", 4097) + `"`, `longer than 4096 bytes`},
	}.areMistakes(t)
	cases{{"qty" + strings.Repeat("+qty", maxNesting-1), `600`}}.give(t)
}

func TestLimitsOfAnEvaluation(t *testing.T) {
	const text = `let s = repeat("a", qty * 3_000_000); `
	for _, c := range (cases{
		{`qty ** 100000`, `at most 10000 digits; for an approximate power, use float()`},
		{`reduce(1..30, #acc * #acc, qty)`, `at most 10000 digits`},
		{`zero..100000`, `a range may have at most 100000 numbers`},
		{`(-9223372036854775807 + zero)..9223372036854775807`, `a range may have at most`},
		{`repeat(name, 9223372036854775807)`, `at most 16 MiB`},
		{`padLeft(name, 1e9)`, `at most 16 MiB`},
		{text + `s + s`, `at most 16 MiB`},
		{text + `join([s, s])`, `at most 16 MiB`},
		{text + `replace(s, "a", "bb")`, `at most 16 MiB`},
		{`replaceRegex(repeat(name, 2000), ".", repeat("b", 4000))`, `at most 16 MiB`},
		{text + `split(s, "")`, `fewer than`},
		{text + `map(1..20, s)`, `at most 128 MiB`},
		{`reduce(1..60, [#acc, #acc], qty)`, `at most 128 MiB`},
		{`let l = 1..(qty * 1000); all(l, all(l, true))`, `at most 128 MiB`},
	}) {
		if _, err := evaluate(t, c[0]); !IsRecordFault(err) || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%s\n got %v\nwant the record's fault: %s", c[0], err, c[1])
		}
	}
	cases{{`[len(zero..99999), len(repeat("a", 2 ** 24 + zero))]`, `[100000,16777216]`}}.give(t)
}

func TestTheLimitOfSizeCanBeRaised(t *testing.T) {
	long := "1 in [" + strings.Repeat("1234567,", 2*maxNodes) + "]"
	if _, err := Compile(long, Scope{}); err == nil || !strings.Contains(err.Error(), "raise max_expression") {
		t.Errorf("got %v", err)
	}
	if _, err := Compile(long, Scope{Longest: 1 << 20}); err != nil {
		t.Error(err)
	}
}
