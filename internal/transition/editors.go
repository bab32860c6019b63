package transition

import (
	"slices"

	"github.com/OWNER/helmbot/internal/config"
	"github.com/OWNER/helmbot/internal/diff"
)

// programName matches what field managers are called: a few short words, as in "kubectl-edit" or "Terraform".
var programName = config.Pattern(`^(?:[A-Za-z][a-z]{1,11}|k[389]s)(?:-[a-z]{1,12}){0,3}$`)

// publicEditors keeps the field managers that may be named. Whoever writes an object chooses that text.
func publicEditors(managers []string, words *diff.Vocabulary) []string {
	return slices.DeleteFunc(managers, func(name string) bool { return !programName().MatchString(name) && !words.Has(name) })
}
