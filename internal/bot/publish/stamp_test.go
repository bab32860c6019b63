package publish

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/OWNER/helmbot/internal/github"
)

func TestWhatTheStatusesSayOfEarlierPlans(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	local, remote := Stamp{1, "", "i", "c"}, Stamp{1, "r", "i", "c"}
	swapped, edited := Stamp{1, "s", "i", "d"}, at(99)
	for name, c := range map[string]struct {
		planned []Stamp
		now     Stamp
		want    History
	}{
		"local charts":              {[]Stamp{{}, local, local}, local, History{Planned: at(1)}},
		"the base moved":            {[]Stamp{local, {1, "", "j", "d"}}, Stamp{1, "", "k", "e"}, History{Planned: at(0)}},
		"a remote dependency moved": {[]Stamp{local, {1, "", "i", "d"}}, Stamp{1, "", "i", "d"}, History{at(0), at(1), false}},
		"a remote chart":            {[]Stamp{{}, remote, {}, remote}, remote, History{at(1), at(1), false}},
		"swapped":                   {[]Stamp{remote, swapped, swapped}, swapped, History{at(0), at(1), false}},
		"swapped back":              {[]Stamp{remote, swapped, remote}, remote, History{at(0), at(2), false}},
		"swapped, and not planned":  {[]Stamp{remote}, swapped, History{at(0), at(0), true}},
		"on another pull request":   {[]Stamp{{2, "r", "i", "c"}, remote}, remote, History{at(1), at(1), false}},
		"planned without stamps":    {[]Stamp{{}}, remote, History{edited, edited, false}},
		"the same, all local":       {nil, local, History{Planned: edited}},
		"a chart does not load":     {[]Stamp{remote}, Stamp{}, History{edited, edited, false}},
	} {
		var statuses []github.Status
		for i, stamp := range c.planned {
			statuses = append(statuses, github.Status{URL: stamp.addTo("https://github.example/a/b/pull/1#issuecomment-2"), At: at(int64(i))})
		}
		assert.Equal(t, c.want, c.now.History(statuses, edited), name)
	}
	assert.Equal(t, "https://a/b?helmbot=1.r.i.c#d", remote.addTo("https://a/b#d"))
}
