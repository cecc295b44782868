package jobfile

import (
	"context"
	"time"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/connector/program"
	"github.com/tranche/tranche/internal/expression"
	"github.com/tranche/tranche/jobfile/internal/option"
	"github.com/tranche/tranche/jobfile/internal/part"
	"github.com/tranche/tranche/record"
)

var execConnector = Connector{
	Key: "exec",
	Stage: &part.Part[part.Stage]{
		Help: "Has a long-lived program answer each record's line of JSON with one. It is a list of arguments, or a map.", Reference: execKeys.Reference(), Build: execStage,
	},
}

type execOptions struct {
	program.Command
	part.Pace
}

// argv is a program and its arguments, each of which stays one whatever its ${…} gives.
var argv = option.Value[func(context.Context) ([]string, error)]{Takes: "a list of arguments", Parse: func(n option.Node) (func(context.Context) ([]string, error), bool) {
	const takes = "a list of a program and its arguments, such as [python3, price.py]; there is no shell"
	items, ok := n.Items(takes)
	if ok && len(items) == 0 {
		n.Wrong(takes)
	}
	templates := make([]*expression.Template, len(items))
	for i, item := range items {
		templates[i], _ = option.Template(option.Run).Parse(item)
	}
	return func(ctx context.Context) (args []string, err error) {
		args = make([]string, len(templates))
		for i := 0; i < len(args) && err == nil; i++ {
			args[i], err = templates[i].Render(ctx, nil, nil)
		}
		return args, err
	}, ok
}}

var execKeys = option.Section[execOptions]{Title: "The stage `exec`, as a map", Keys: append([]option.Key[execOptions]{
	option.Of("command", argv, "The program and its arguments.", func(o *execOptions, argv func(context.Context) ([]string, error)) { o.Argv = argv }).Required(),
	option.Of("timeout", option.Duration, "How long one answer may take. Default: 30s.", func(o *execOptions, d time.Duration) { o.Timeout = d }),
}, part.PaceKeys(func(o *execOptions) *part.Pace { return &o.Pace }, "How many copies of the program run. Default: one for each worker.")...)}

func execStage(n option.Node, fields *part.Fields) part.Stage {
	var o execOptions
	if n.IsMap() {
		o.Check(execKeys.Read(n, &o))
	} else {
		o.Argv, _ = argv.Parse(n)
	}
	fields.Anything()
	call := program.Call[*record.Record, *record.Record](o.Command)
	return func(f part.Flow, name string, applies *expression.Expression) part.Flow {
		return f.Filter(name, func(ctx context.Context, r *record.Record) (bool, error) {
			answer, kept, err := call(ctx, r)
			if kept {
				r.Replace(answer)
			}
			return kept, err
		}, part.If(applies, append(o.Options, tranche.Effectful())...)...)
	}
}
