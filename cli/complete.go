package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/tranche/tranche"
)

func completeJobFile(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return []string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt
}

func (a *app) completeRunID(cmd *cobra.Command, args []string, prefix string) (ids []string, _ cobra.ShellCompDirective) {
	const newest = 200
	if len(args) == 0 {
		// A shell has nowhere to show an error, and offering nothing is the right answer to one.
		_ = a.withEngine(cmd.Context(), false, func(e *tranche.Engine) error {
			runs, err := e.Runs(cmd.Context(), tranche.RunQuery{Limit: newest})
			for _, r := range runs {
				if strings.HasPrefix(r.ID, prefix) {
					ids = append(ids, cobra.CompletionWithDesc(r.ID, r.Job+", "+string(r.Status)))
				}
			}
			return err
		})
	}
	return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}
