package transition

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/OWNER/helmbot/internal/diff"
)

func TestOnlyVouchedFieldManagersAreNamed(t *testing.T) {
	words := diff.NewVocabulary(func() []string { return []string{"shop operator"} })
	assert.Equal(t, []string{"kubectl-edit", "shop-operator"}, publicEditors([]string{"private", "kubectl-edit", "kubectl-private", "shop-operator"}, words))
}
