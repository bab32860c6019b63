package transition

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/OWNER/helmbot/internal/diff"
)

func TestOnlyVouchedFieldManagersAreNamed(t *testing.T) {
	words := diff.NewVocabulary(func() []string { return []string{"shop operator"} })
	assert.Equal(t, []string{"mesh", "kubectl-client-side-apply", "shop_operator"},
		publicEditors([]string{"mesh", "CANARY5", "kubectl-client-side-apply", "kubectl-x7f3a91", "user:password", "shop_operator"}, words))
}
