package jobfile

import (
	"maps"

	"github.com/tranche/tranche"
	"github.com/tranche/tranche/internal/served"
)

// GuardedJob is [File.Job] for parameters, and a run's id, that come from a caller who is not trusted with the machine.
// Such a value may not lead a path out of its folder, or choose a host or a program, unless it fits its parameter's enum or pattern.
// Own has those of the parameters that are trusted, and given overrides them.
func (f *File) GuardedJob(own, given map[string]string, id string) (tranche.Job, map[string]string, error) {
	all := map[string]string{}
	maps.Copy(all, own)
	maps.Copy(all, given)
	return f.job(&compiler{given: all, guard: &guard{given: given, id: id}})
}

// Outline returns the job's parameters, steps and triggers, for the command serve. Its type is not for other use.
func (f *File) Outline() (served.Outline, error) {
	c := &compiler{outlining: true}
	if err := f.compile(c, true); err != nil {
		return served.Outline{}, err
	}
	o := c.outline
	o.Name, o.Scheduling = c.job.Name, []string{tranche.Ordered: "ordered", tranche.RoundRobin: "round_robin", tranche.Parallel: "parallel"}[c.job.Scheduling]
	o.Params, o.Groups = []served.Param{}, c.names.groups
	for _, p := range c.names.params {
		o.Params = append(o.Params, served.Param{Name: p.name, Type: p.kind.Kind.String(), Default: p.fallback, Enum: p.enum, Help: p.help})
	}
	for i, needs := range c.names.graph {
		o.Steps[i].Needs = []string{}
		for _, need := range needs {
			o.Steps[i].Needs = append(o.Steps[i].Needs, c.names.steps[need])
		}
	}
	return o, nil
}
