package report

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/OWNER/helmbot/internal/result"
)

func TestObjectsWithMaskedNamesAreEachCounted(t *testing.T) {
	masked := func(action result.ObjectAction, drift bool) result.Object {
		return result.Object{Kind: "Secret", Name: "(sensitive)", Action: action, Drift: drift}
	}
	assert.Equal(t, "2 to create, 1 to update, 2 to delete", objectCounts(&result.Release{Objects: []result.Object{
		masked(result.Create, false), masked(result.Create, false), masked(result.Update, false), masked(result.Update, true),
		masked(result.Delete, false), masked(result.Delete, false),
	}}))
}
