package jobfile

import (
	"context"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/internal/expression"
	"github.com/tranche/tranche/internal/flow"
	"github.com/tranche/tranche/jobfile/internal/option"
)

const takesNeeds = "a list of steps' names"

// outline reads only the steps' names and needs, so that each step can be told which others it may ask about.
func (c *compiler) outline(steps []option.Node) {
	needs, places := make([][]string, len(steps)), make([][]option.Node, len(steps))
	for i, step := range steps {
		c.names.steps = append(c.names.steps, step.Peek("name").Written())
		list := step.Peek("needs")
		switch {
		case list.IsList():
			places[i], _ = list.Items("")
		case list.Written() != "":
			places[i] = []option.Node{list}
		default:
			continue
		}
		needs[i] = []string{}
		for _, need := range places[i] {
			text, _ := need.Literal("a step's name")
			needs[i] = append(needs[i], text)
		}
	}
	var tangles []flow.Tangle
	c.names.graph, tangles = flow.NewGraph(c.names.steps, needs)
	for _, t := range tangles {
		places[t.Step][t.Need].Mistake("%s", t.Problem)
	}
	c.needs = needs
}

var flowKeys = []option.Key[stepReader]{
	option.Of("needs", option.Raw(takesNeeds), "The steps that must have ended before it starts; `[]` starts it at once. Default: the one before it.", (*stepReader).readNeeds),
	ifKey("Skips the step if false."),
	option.Of("run_on", option.Choice("success", "failure", "always"), "How its needs must have ended. Default: success.", func(s *stepReader, on string) {
		switch on {
		case "failure":
			s.with(tranche.OnFailure())
		case "always":
			s.with(tranche.Always())
		}
	}),
	option.Of("continue_on_error", option.Bool, "Lets the run, and the steps that need this one, go on if it fails.", func(s *stepReader, goOn bool) {
		if goOn {
			s.with(tranche.ContinueOnError())
		}
	}),
}

func ifKey(help string) option.Key[stepReader] {
	return option.Of("if", option.Condition(option.Run), help, func(s *stepReader, test *expression.Expression) {
		s.with(tranche.When(func(ctx context.Context) (bool, error) { return test.Test(ctx, nil) }))
	})
}

func (s *stepReader) readNeeds(n option.Node) {
	if needs := s.needs[s.names.current]; needs != nil {
		s.with(tranche.Needs(needs...))
	} else {
		n.Wrong(takesNeeds + ", or [] for none")
	}
}
