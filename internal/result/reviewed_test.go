package result

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestIsThisWhatWasReviewed(t *testing.T) {
	full := Reviewed{ID: "1", InputDigest: "aaaa", ChartDigest: "sha256:cccc", RenderDigest: "dddd", Revision: 3}
	for name, c := range map[string]struct {
		edit func(was, now *Reviewed)
		want string
	}{
		"the same":               {func(_, _ *Reviewed) {}, ""},
		"digests cut short":      {func(was, _ *Reviewed) { was.InputDigest, was.RenderDigest = "aa", "dd" }, ""},
		"no render was recorded": {func(was, _ *Reviewed) { was.RenderDigest = "" }, ""},
		"no render is known now": {func(_, now *Reviewed) { now.RenderDigest = "" }, ""},
		"nothing is left to do":  {func(_, now *Reviewed) { now.ID = "" }, ""},
		"nothing to do either time": {func(was, now *Reviewed) {
			was.ID, now.ID, now.RenderDigest = "", "", "eeee"
		}, ""},
		"a lookup moved":      {func(_, now *Reviewed) { now.RenderDigest = "eeee" }, "it renders differently"},
		"other values":        {func(_, now *Reviewed) { now.ID, now.InputDigest = "2", "bbbb" }, "its inputs have changed"},
		"an overwritten tag":  {func(_, now *Reviewed) { now.ID, now.ChartDigest = "2", "sha256:ffff" }, "its chart's content"},
		"an unrecorded chart": {func(was, now *Reviewed) { now.ID, was.ChartDigest = "2", "" }, "its chart's content"},
		"someone deployed":    {func(_, now *Reviewed) { now.ID, now.Revision = "2", 4 }, "plan, the deployed revision moved from 3 to 4"},
		"both":                {func(_, now *Reviewed) { now.ID, now.InputDigest, now.Revision = "2", "b", 4 }, "options), and the deployed"},
		"a rotation":          {func(was, _ *Reviewed) { was.ID = "" }, ErrUnplanned.Error()},
	} {
		was, now := full, full
		c.edit(&was, &now)
		if c.want == "" {
			assert.NoError(t, was.Check(now), name)
		} else {
			assert.ErrorContains(t, was.Check(now), c.want, name)
		}
	}
}
