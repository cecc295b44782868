package served

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// IsYAML reports whether a file with this name, in a folder of jobs, is a job file or a groups file.
func IsYAML(name string) bool {
	ext := strings.ToLower(filepath.Ext(name))
	return (ext == ".yaml" || ext == ".yml") && name[0] != '.'
}

var (
	hasEvents = regexp.MustCompile(`(?m)^(?:\x{FEFF})?["']?events["']?\s*:`)
	hasSteps  = regexp.MustCompile(`(?m)^["']?steps["']?\s*:`)
)

// IsGroupsFile tells a groups file from a job file with mistakes.
func IsGroupsFile(path string) bool {
	text, _ := os.ReadFile(path) // loading it tells if it cannot be read
	return hasEvents.Match(text) && !hasSteps.Match(text)
}
