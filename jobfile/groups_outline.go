package jobfile

import (
	"cmp"

	"github.com/tranche/tranche/internal/served"
)

// OutlineGroups checks a groups file and returns its groups, for the command serve. Their type is not for other use.
func OutlineGroups(path string, connectors ...Connector) ([]served.Group, error) {
	f, err := readGroups(path, append(builtin(), connectors...), false)
	if err != nil {
		return nil, err
	}
	groups := make([]served.Group, len(f.definitions))
	for i, d := range f.definitions {
		groups[i] = served.Group{Name: d.name, Parent: cmp.Or(d.parent, "all")}
	}
	return groups, nil
}
